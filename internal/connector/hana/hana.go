package hana

import (
	"database/sql"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
)

var dialect = sqldb.Dialect{
	Open: OpenDB, Explain: Explain, Quote: Quote, Literal: literal, Mark: sqldb.Question, MostValues: 10_000,

	Containers: `select schema_name from sys.schemas
		where schema_name = current_schema or has_privileges = 'TRUE' and schema_name <> 'SYS' and (left(schema_name, 4) <> '_SYS' or schema_name = '_SYS_BIC')
		order by case when schema_name = current_schema then 0 else 1 end, schema_name`,
	Objects: `select table_name from sys.tables where schema_name = %[1]s and is_user_defined_type = 'FALSE' and is_temporary = 'FALSE'
		union select view_name from sys.views where schema_name = %[1]s`,
	Columns: `select table_name, 't', column_name, data_type_name, length, length, scale, map(is_nullable, 'TRUE', 1, 0), column_id, '', position
		from sys.table_columns where schema_name = %[1]s and table_name in (%[2]s) and is_hidden = 'FALSE'
		union all select view_name, 'v', column_name, data_type_name, length, length, scale, 1, 0, '', position
		from sys.view_columns where schema_name = %[1]s and view_name in (%[2]s)
		order by 1, 11`,
	Indexes: `select table_name, constraint_name, column_name from sys.constraints
		where schema_name = %[1]s and table_name in (%[2]s) and (is_primary_key = 'TRUE' or is_unique_key = 'TRUE')
		order by table_name, is_primary_key desc, constraint_name, position`,
	// A column table's size is that of its compressed form, so a row counts as at least 100 bytes.
	Sizes: `select table_name, record_count, greatest(table_size, 100 * record_count) from sys.m_tables where schema_name = %[1]s and table_name in (%[2]s)`,
	Codec: codec,

	Isolation: sql.LevelRepeatableRead,
	Pin:       "select 1 from dummy",
	Clock:     "select global_mvcc_timestamp from sys.m_mvcc_overview order by host, port",

	Triggers: triggers{},
}

func literal(text string) string { return "N" + ident.Literal(text) }
