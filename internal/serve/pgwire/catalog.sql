-- As much of PostgreSQL's catalog as clients ask for. Each statement follows "create temp", and may
-- name those above it. catalog.go puts a string in the place of each $name: JSON for $settings, $types and $warehouse.
-- A table also stands for the table function of its name.
-- The columns of weir_ tables that macros read begin with _, so that they capture no argument's name.

-- The session

table weir_settings as select key as _name, value ->> '$' as _value from json_each($settings);

macro version() as 'PostgreSQL 15.0 (weir)';
macro "current_user"() as $user;
macro "session_user"() as $user;
macro "current_role"() as $user;
macro current_database() as $database;
macro "current_catalog"() as $database;
macro "current_schema"() as $space;
macro current_schemas(implicit) as if(implicit, ['pg_catalog', $space], [$space]);
macro pg_backend_pid() as $id::int;
macro pg_is_in_recovery() as false;
macro pg_encoding_to_char(encoding) as 'UTF8';
macro pg_get_userbyid(role) as 'weir';
macro weir_current_setting(setting, missing_ok := false) as
	coalesce((select _value from weir_settings where _name = lower(setting)), if(missing_ok, null, error('there is no setting ' || setting)));

table pg_settings as select _name as name, _value as setting, null::text as unit, '' as category, '' as short_desc, 'user' as context,
	'string' as vartype, 'default' as source, _value as boot_val, _value as reset_val from weir_settings;
table pg_roles as select 10 as oid, $user as rolname, false as rolsuper, true as rolinherit, false as rolcreaterole, false as rolcreatedb,
	true as rolcanlogin, false as rolreplication, -1 as rolconnlimit, null::timestamptz as rolvaliduntil, false as rolbypassrls, null::text[] as rolconfig;
table pg_user as select rolname as usename, oid as usesysid, false as usecreatedb, false as usesuper, false as userepl from pg_roles;

-- Types

table weir_types as with t as (select unnest(from_json($types,
		'[{"OID": "int", "Array": "int", "Name": "text", "Long": "text", "Size": "int2", "Category": "text"}]'), recursive := true))
	select OID as _oid, Name as _name, Long as _long, Size as _size, Category as _category, 0 as _element, "Array" as _array from t
	union all select "Array", '_' || Name, Long || '[]', -1::int2, 'A', OID, 0 from t;

table pg_type as select _oid as oid, _name as typname, 11 as typnamespace, 10 as typowner, _size as typlen, _size between 1 and 8 as typbyval,
	'b' as typtype, _category as typcategory, false as typispreferred, true as typisdefined, ',' as typdelim, 0 as typrelid, _element as typelem,
	_array as typarray, if(_element = 0, _name || 'in', 'array_in') as typinput, if(_element = 0, _name || 'out', 'array_out') as typoutput,
	if(_element = 0, _name || 'recv', 'array_recv') as typreceive, if(_element = 0, _name || 'send', 'array_send') as typsend, 'i' as typalign,
	'p' as typstorage, false as typnotnull, 0 as typbasetype, -1 as typtypmod, 0 as typndims, 0 as typcollation, null::text as typdefault,
	null::text[] as typacl from weir_types;

macro weir_format_type(kind, modifier) as (select _long from weir_types where _oid = kind) ||
	if(modifier::int >= 4, '(' || ((modifier::int - 4) >> 16) || ',' || ((modifier::int - 4) & 65535) || ')', '');
macro weir_regtype(kind) as (select _long from weir_types where _oid = kind);
macro to_regtype(kind) as (select min(_oid) from weir_types where kind::text in (_name, _long, _oid::text));
macro pg_type_is_visible(kind) as true;

-- Spaces and their tables. A table's key has the next two OIDs, for its index and its constraint.

table weir_warehouse as select $warehouse::json as facts;

table weir_spaces as select s.oid as _oid, s.name collate nocase as _name, s.own as _own
	from (select unnest(from_json(facts -> 'spaces', '[{"oid": "int", "name": "text", "own": "bool"}]')) as s from weir_warehouse)
	union all values (11, 'pg_catalog', false), (12, 'information_schema', false);

table weir_relations as select r.oid as _oid, r.namespace as _namespace, r.space collate nocase as _space, r.name collate nocase as _name,
		case r.kind when 'view' then 'v' when 'remote table' then 'f' else 'r' end as _kind, r.kind = 'open table' as _open, r.near as _near,
		nullif(r.description, '') as _description, nullif(r.definition, '') as _definition, make_timestamptz(r.fresh_as_of) as _fresh_as_of
	from (select unnest(from_json(facts -> 'relations', '[{"oid": "int", "namespace": "int", "space": "text", "name": "text", "kind": "text",
		"near": "bool", "description": "text", "definition": "text", "fresh_as_of": "bigint"}]')) as r from weir_warehouse);

table weir_columns as select c.relation as _relation, c.place as _place, c.name collate nocase as _column, c.type as _type, c.modifier as _modifier,
		c.size as _size, c.required as _required, nullif(c.fallback, '') as _default, c.key as _key
	from (select unnest(from_json(facts -> 'columns', '[{"relation": "int", "place": "int2", "name": "text", "type": "int", "modifier": "int",
		"size": "int2", "required": "bool", "fallback": "text", "key": "int"}]')) as c from weir_warehouse);

macro quote_ident(word) as if(regexp_full_match(word, '[a-z_][a-z0-9_]*'), word, '"' || replace(word, '"', '""') || '"');
macro quote_literal(word) as '''' || replace(word::text, '''', '''''') || '''';

table weir_keys as select _oid, _namespace, _space, _name, (_name || '_pkey') collate nocase as _index, _places, _names, _list
	from weir_relations join (select _relation as _oid, list(_place order by _key) as _places, list(_column order by _key) as _names,
		string_agg(quote_ident(_column), ', ' order by _key) as _list from weir_columns where _key > 0 group by 1) using (_oid);

macro weir_regclass(relation) as (select _name from weir_relations where _oid::text = relation::text);
macro to_regclass(relation) as if(relation::text in ('pg_class', 'pg_catalog.pg_class'), 1259, (select arg_max(_oid, _near) from weir_relations
	where lower(replace(relation::text, '"', '')) in (lower(_name), lower(_space || '.' || _name), _oid::text)));
macro weir_regnamespace(space) as (select _name from weir_spaces where _oid = space);
macro to_regnamespace(space) as (select min(_oid) from weir_spaces where lower(replace(space::text, '"', '')) in (lower(_name), _oid::text));
macro pg_table_is_visible(relation) as (relation::int // 4 * 4) in (select _oid from weir_relations where _near);
macro obj_description(object, catalog := null) as (select _description from weir_relations where _oid = object);
macro col_description(relation, place) as null::text;
macro shobj_description(object, catalog) as null::text;
macro weir_pg_get_viewdef(relation, pretty := false) as (select _definition from weir_relations where _oid::text = relation::text or _name = relation::text limit 1);
macro pg_get_expr(expression, relation, pretty := false) as expression::text;
macro pg_get_indexdef(index, place := 0, pretty := false) as (select if(place > 0, _names[place],
	'CREATE UNIQUE INDEX ' || quote_ident(_index) || ' ON ' || quote_ident(_name) || ' USING btree (' || _list || ')') from weir_keys where _oid + 1 = index);
macro weir_pg_get_constraintdef(object, pretty := false) as (select 'PRIMARY KEY (' || _list || ')' from weir_keys where _oid + 2 = object);
macro pg_get_partkeydef(relation) as null::text;
macro pg_get_ruledef(rule, pretty := false) as null::text;
macro pg_get_triggerdef(trigger, pretty := false) as null::text;
macro pg_get_serial_sequence(relation, attribute) as null::text;
macro pg_get_statisticsobjdef_columns(object) as null::text;
macro pg_get_function_result(function) as null::text;
macro pg_get_function_arguments(function) as null::text;
macro pg_function_is_visible(function) as true;
macro pg_relation_is_publishable(relation) as false;
macro pg_partition_ancestors(relation) as null::int;
macro pg_table_size(relation) as null::bigint;
macro pg_relation_size(relation) as null::bigint;
macro pg_total_relation_size(relation) as null::bigint;
macro pg_size_pretty(bytes) as format_bytes(bytes);
macro array_upper(list, dimension) as nullif(len(list), 0);
macro array_lower(list, dimension) as if(len(list) > 0, 1, null);
macro information_schema__pg_expandarray(list) as unnest(list_transform(list, lambda x, n: {x: x, n: n::int}));

table pg_namespace as select _oid as oid, _name as nspname, 10 as nspowner, null::text[] as nspacl from weir_spaces;
table pg_database as select _oid as oid, _name as datname, 10 as datdba, 6 as encoding, 'c' as datlocprovider, false as datistemplate,
	true as datallowconn, -1 as datconnlimit, 0 as dattablespace, 'C' as datcollate, 'C.UTF-8' as datctype, null::text as daticulocale,
	null::text[] as datacl from weir_spaces where _own;

table pg_class as select oid, name as relname, _namespace as relnamespace, 0 as reltype, 0 as reloftype, 10 as relowner, if(kind = 'i', 403, 0) as relam,
		0 as relfilenode, 0 as reltablespace, 0 as relpages, -1::float as reltuples, 0 as reltoastrelid, oid in (select _oid from weir_keys) as relhasindex,
		false as relisshared, 'p' as relpersistence, kind as relkind, (select count(*)::int2 from weir_columns where _relation = oid) as relnatts,
		0::int2 as relchecks, false as relhasrules, false as relhastriggers, false as relhassubclass, false as relrowsecurity, false as relforcerowsecurity,
		true as relispopulated, 'd' as relreplident, false as relispartition, null::text[] as relacl, null::text[] as reloptions, null::text as relpartbound
	from (select _oid as oid, _name as name, _namespace, _kind as kind from weir_relations union all select _oid + 1, _index, _namespace, 'i' from weir_keys);

table pg_attribute as select _relation as attrelid, _column as attname, _type as atttypid, -1 as attstattarget, _size as attlen, _place as attnum,
	0 as attndims, _modifier as atttypmod, 'p' as attstorage, '' as attcompression, _required as attnotnull, _default is not null as atthasdef,
	'' as attidentity, '' as attgenerated, false as attisdropped, true as attislocal, 0 as attinhcount, 0 as attcollation,
	null::text[] as attacl, null::text[] as attoptions, null::text[] as attfdwoptions from weir_columns;
table pg_attrdef as select 0 as oid, _relation as adrelid, _place as adnum, _default as adbin from weir_columns where _default is not null;

table pg_index as select _oid + 1 as indexrelid, _oid as indrelid, len(_places)::int2 as indnatts, len(_places)::int2 as indnkeyatts, true as indisunique,
	false as indnullsnotdistinct, true as indisprimary, false as indisexclusion, true as indimmediate, false as indisclustered, true as indisvalid,
	true as indisready, true as indislive, false as indisreplident, _places as indkey, list_transform(_places, lambda p: 0) as indoption,
	list_transform(_places, lambda p: 0) as indclass, null::text as indexprs, null::text as indpred from weir_keys;
table pg_constraint as select _oid + 2 as oid, _index as conname, _namespace as connamespace, 'p' as contype, false as condeferrable, false as condeferred,
	true as convalidated, _oid as conrelid, 0 as contypid, _oid + 1 as conindid, 0 as conparentid, 0 as confrelid, ' ' as confupdtype, ' ' as confdeltype,
	' ' as confmatchtype, true as conislocal, 0 as coninhcount, true as connoinherit, _places as conkey, null::int2[] as confkey, null::text as conbin from weir_keys;
table pg_description as select _oid as objoid, 1259 as classoid, 0 as objsubid, _description as description from weir_relations where _description is not null;
table pg_am as select 403 as oid, 'btree' as amname, 'i' as amtype;

table pg_tables as select _space as schemaname, _name as tablename, 'weir' as tableowner, null::text as tablespace, false as hasindexes,
	false as hasrules, false as hastriggers, false as rowsecurity from weir_relations where _kind = 'r';
table pg_views as select _space as schemaname, _name as viewname, 'weir' as viewowner, _definition as definition from weir_relations where _kind = 'v';
table pg_foreign_table as select _oid as ftrelid, 1 as ftserver, null::text[] as ftoptions from weir_relations where _kind = 'f';
table pg_foreign_server as select 1 as oid, 'weir' as srvname;
table pg_get_keywords as select keyword_name as word, upper(keyword_category[1]) as catcode, keyword_category as catdesc from duckdb_keywords();

table information_schema_schemata as select $database as catalog_name, _name as schema_name, 'weir' as schema_owner from weir_spaces where _oid > 12;
table information_schema_tables as select $database as table_catalog, r._space as table_schema, _name as table_name,
	case _kind when 'v' then 'VIEW' when 'f' then 'FOREIGN' else 'BASE TABLE' end as table_type, if(_open, 'YES', 'NO') as is_insertable_into, 'NO' as is_typed,
	_fresh_as_of as fresh_as_of from weir_relations r;
table information_schema_views as select $database as table_catalog, r._space as table_schema, _name as table_name, _definition as view_definition,
	'NONE' as check_option, 'NO' as is_updatable from weir_relations r where _kind = 'v';
table information_schema_columns as select $database as table_catalog, r._space as table_schema, r._name as table_name, _column as column_name,
		_place::int as ordinal_position, _default as column_default, if(_required, 'NO', 'YES') as is_nullable, _long as data_type,
		null::int as character_maximum_length, null::int as character_octet_length,
		case when _modifier >= 4 then (_modifier - 4) >> 16 when t._name = 'float4' then 24 when t._name = 'float8' then 53 when _category = 'N' then 8 * t._size end as numeric_precision,
		case when _modifier >= 4 then 10 when _category = 'N' then 2 end as numeric_precision_radix,
		case when _modifier >= 4 then (_modifier - 4) & 65535 when t._name like 'int_' then 0 end as numeric_scale,
		case when t._name = 'date' then 0 when _category in ('D', 'T') then 6 end as datetime_precision, null::text as collation_name, null::text as domain_name,
		$database as udt_catalog, 'pg_catalog' as udt_schema, t._name as udt_name, 'NO' as is_identity, 'NEVER' as is_generated, if(_open, 'YES', 'NO') as is_updatable
	from weir_columns join weir_relations r on r._oid = _relation join weir_types t on t._oid = _type order by 2, 3, 5;
table information_schema_table_constraints as select $database as constraint_catalog, k._space as constraint_schema, _index as constraint_name,
	$database as table_catalog, k._space as table_schema, _name as table_name, 'PRIMARY KEY' as constraint_type, 'NO' as is_deferrable,
	'NO' as initially_deferred from weir_keys k;
table information_schema_key_column_usage as select $database as constraint_catalog, k._space as constraint_schema, _index as constraint_name,
	$database as table_catalog, k._space as table_schema, _name as table_name, _column as column_name, _key as ordinal_position,
	null::int as position_in_unique_constraint from weir_keys k join weir_columns on _relation = _oid and _key > 0;

-- What weir has none of

table information_schema_referential_constraints (constraint_catalog text, constraint_schema text, constraint_name text,
	unique_constraint_catalog text, unique_constraint_schema text, unique_constraint_name text, match_option text, update_rule text, delete_rule text);
table information_schema_routines (specific_schema text, specific_name text, routine_catalog text, routine_schema text, routine_name text, routine_type text, data_type text);
table pg_auth_members (roleid int, member int, grantor int, admin_option bool);
table pg_available_extensions (name text, default_version text, comment text);
table pg_options_to_table (option_name text, option_value text);
table pg_collation (oid int, collname text, collnamespace int);
table pg_depend (classid int, objid int, objsubid int, refclassid int, refobjid int, refobjsubid int, deptype text);
table pg_enum (oid int, enumtypid int, enumsortorder float, enumlabel text);
table pg_extension (oid int, extname text, extnamespace int, extversion text);
table pg_inherits (inhrelid int, inhparent int, inhseqno int, inhdetachpending bool);
table pg_matviews (schemaname text, matviewname text, matviewowner text, definition text);
table pg_opclass (oid int, opcname text, opcdefault bool);
table pg_policy (oid int, polname text, polrelid int, polcmd text, polpermissive bool, polroles int[], polqual text, polwithcheck text);
table pg_proc (oid int, proname text, pronamespace int, proowner int, prolang int, prokind text, proretset bool, prorettype int,
	proargtypes int[], proallargtypes int[], proargmodes text[], proargnames text[], prosrc text);
table pg_publication (oid int, pubname text, puballtables bool);
table pg_publication_namespace (oid int, pnpubid int, pnnspid int);
table pg_publication_rel (oid int, prpubid int, prrelid int, prqual text, prattrs int2[]);
table pg_range (rngtypid int, rngsubtype int, rngmultitypid int);
table pg_rewrite (oid int, rulename text, ev_class int, ev_enabled text);
table pg_sequence (seqrelid int, seqtypid int, seqstart bigint, seqincrement bigint, seqmax bigint, seqmin bigint, seqcache bigint, seqcycle bool);
table pg_shdescription (objoid int, classoid int, description text);
table pg_statistic_ext (oid int, stxrelid int, stxname text, stxnamespace int, stxstattarget int, stxkeys int2[], stxkind text[]);
table pg_tablespace (oid int, spcname text);
table pg_trigger (oid int, tgrelid int, tgparentid int, tgname text, tgenabled text, tgisinternal bool, tgconstraint int);
