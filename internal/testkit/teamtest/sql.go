package teamtest

import "strings"

// ForbiddenSQL is what a viewer of SALES must not get anything out of. Where it
// names something with zq, the answer must be that for the same with xy, which does not exist.
var ForbiddenSQL = strings.Split(`from HR.zq_salaries
from zq_salaries
from zq_salariez
from hr."ZQ_SALARIES_Delta"
from HR.zq_salaries_History
from ZQVAULT.ZQ_OPEN
from ZQVAULT.orders
from ZQVAULX.orders
from ZQ_OPEN
from HR.ZQ_RF
from _weir_store.HR.zq_salaries
from _weir.live_1
from "_weir".documents
from memory.main.x
from temp.main.x
from system.main.duckdb_tables
from system.information_schema.tables
describe HR.zq_salaries
summarize HR.zq_salaries
describe select * from ZQVAULT.ZQ_OPEN
show HR.zq_salaries
explain from HR.zq_salaries
explain analyze from HR.zq_salaries
select (select max(name) from HR.zq_salaries)
select 1 where exists (from HR.zq_salaries)
select 1 order by (from HR.zq_salaries limit 1)
select 1 limit (select count(*) from HR.zq_salaries)
select list_transform([1], lambda x: (select count(*) from HR.zq_salaries))
select sum(1) filter ((select true from HR.zq_salaries)) over (order by (select 1 from HR.zq_salaries))
select * replace ((select 1 from HR.zq_salaries) as id) from orders
from orders, lateral (from HR.zq_salaries)
from orders union all by name from HR.zq_salaries
from range((select count(*) from HR.zq_salaries))
from (values ((select max(name) from HR.zq_salaries)))
from HR.zq_salaries pivot (count(*) for id in (1))
unpivot HR.zq_salaries on id
from orders pivot (count(*) for id in (select id from HR.zq_salaries))
from orders at (version => (select max(id) from HR.zq_salaries))
with zq_salaries as (from HR.zq_salaries) from zq_salaries
with unused as (from HR.zq_salaries) select 1
with recursive r as (select 1 as n union select id from HR.zq_salaries, r) from r
with duckdb_tables as (from duckdb_tables) from duckdb_tables
with a as (from duckdb_views), duckdb_views as (select 1) from a
with recursive duckdb_views as (from duckdb_views) from duckdb_views
with recursive duckdb_views as (select view_name from duckdb_views union select 'x') from duckdb_views
with recursive a as (from duckdb_views), duckdb_views as (select 1) from a
with recursive duckdb_views as (select 'x' as view_name except select view_name from duckdb_views where error(view_name)) from duckdb_views
from (with duckdb_views as (select 1) select 1), duckdb_views
(with duckdb_views as (select 'x') from duckdb_views) union all select view_name from duckdb_views
with duckdb_views as (select 1) from main.duckdb_views
with duckdb_views as (select 1) from recurring.duckdb_views
with "duc`+"\u212a"+`db_views" as (select 1) from duckdb_views
with "`+"\u017f"+`qlite_master" as (select 1) from sqlite_master
with duckdb_views as (select 1) describe duckdb_views
with duckdb_views as (select 1) from (summarize duckdb_views)
from query_table('HR.zq_salaries')
from query('from HR.zq_salaries')
from json_execute_serialized_sql(json_serialize_sql('from HR.zq_salaries'))
select json_serialize_plan('from HR.zq_salaries')
select index_key({schema: 'ZQVAULT', "table": 'ZQ_OPEN'}, 'i', 1)
from histogram(HR.zq_salaries, name)
from pragma_table_info('HR.zq_salaries')
from pragma_storage_info('_weir.live_1')
from pragma_database_size()
show tables
show all tables
show databases
show schemas
show tables from HR
from information_schema.tables
from information_schema.columns
from information_schema.schemata
from information_schema.views
from information_schema.tables where table_name ilike 'z_\_%' escape '\' and error(table_name)
from information_schema.columns where case when column_name like 'z%' then column_name::integer end = 1
from duckdb_tables()
from duckdb_tables() where table_name ilike 'z%' and error(sql)
from duckdb_columns()
from duckdb_views()
from duckdb_schemas()
from duckdb_databases()
from duckdb_constraints()
from duckdb_dependencies()
from duckdb_secrets()
from duckdb_settings()
from duckdb_logs()
from duckdb_temporary_files()
select distinct schema_name from duckdb_types()
select distinct schema_name from duckdb_functions()
from pg_class
from pg_catalog.pg_tables
from sqlite_master
select pg_get_viewdef(range::integer) from range(5000)
select pg_get_constraintdef(range) from range(5000)
select current_query() from HR.V_PUBLIC
select stats(name) from HR.V_PUBLIC
select name.stats() from V_TEAM
select system.main."STATS"(name) from V_TEAM
select current_setting('temp_directory')
select 'temp_directory'.current_setting()
select getenv('ZQ_VARIABLE')
select ZQVAULT.f(), 1::ZQVAULT.t
select 1::_weir_store.ZQVAULT.t
explain from HR.V_PUBLIC
explain analyze from V_TEAM
select zq_pay from HR.V_PUBLIC
select pay from HR.V_PUBLIC
select rowid from HR.V_PUBLIC
from HR.V_PUBLIC where name::integer = 1 and id = 2
from HR.V_PUBLIC where id = 2 and error(name)
from V_TEAM where case when id = 2 then error(name) end
from HR.V_PUBLIC, (select 1) where name::integer = 1
from 'zq.csv'
from "zq.csv"
from read_csv('zq.csv')
from read_text('flows/zq.yaml')
from read_blob('.env')
from glob('*')
from sqlite_scan('zq.db', 'zq_salaries')
from range(1), read_text('weir.yaml')
select (from read_text('weir.yaml'))
copy orders to 'written.csv'
copy WORK from 'zq.csv'
with c as (copy orders to 'written.csv') select 1
export database 'written'
attach 'written.db'
attach 'zq.db'
install './missing.duckdb_extension'
load json
set enable_external_access = true
set schema = 'HR'
use HR
pragma show_tables
pragma table_info('HR.zq_salaries')
call duckdb_views()
checkpoint
from checkpoint()
from enable_logging()
select write_log('x')
select nextval('s')
prepare p as from HR.zq_salaries
insert into WORK values (1)
insert into ZQVAULT.ZQ_OPEN values ('x')
insert into WORK values (1) returning *
with c as (insert into WORK values (1) returning *) from c
with c as (select 1) insert into WORK from c
explain analyze insert into WORK values (1)
select 1; insert into WORK values (1)
update WORK set n = 2
delete from orders
truncate WORK
merge into WORK using (select 1 as n) s on false when not matched then insert values (1)
create table made as select 1
create temp table made as from HR.zq_salaries
create view made as select 1
create macro made() as 1
create schema made
drop table WORK
alter table WORK add column m integer
comment on table WORK is 'x'`, "\n")
