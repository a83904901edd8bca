package sqlserver

import (
	"database/sql"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
)

// ofObjects ends a query on the objects o that were asked for.
const ofObjects = " where schema_name(o.schema_id) = %[1]s and o.name in (%[2]s) and o.type in ('U', 'V')"

var dialect = sqldb.Dialect{
	Open: OpenDB, Explain: Explain, Quote: Quote, Literal: literal,
	Mark: func(n int, _ any) string { return argument(n) }, MostValues: 2000,

	// The schemas of the fixed roles have ids from 16384.
	Containers: `select name from sys.schemas where schema_id < 16384 and name not in ('sys', 'INFORMATION_SCHEMA', 'guest')
		order by case when name = schema_name() then 0 else 1 end, name`,
	Objects: "select name from sys.objects where schema_name(schema_id) = %s and type in ('U', 'V') and is_ms_shipped = 0",
	// An alias type is reported as its base type. The .NET types, numbered 240, have none.
	Columns: `select o.name, case o.type when 'V' then 'v' else 't' end, c.name,
			type_name(case c.system_type_id when 240 then c.user_type_id else c.system_type_id end),
			c.max_length, c.precision, c.scale, cast(c.is_nullable as int), case o.type when 'V' then 0 else c.column_id end, c.collation_name
		from sys.objects o join sys.columns c on c.object_id = o.object_id` + ofObjects + " order by o.object_id, c.column_id",
	Indexes: `select o.name, i.name, col_name(k.object_id, k.column_id)
		from sys.objects o join sys.indexes i on i.object_id = o.object_id
		join sys.index_columns k on k.object_id = i.object_id and k.index_id = i.index_id` + ofObjects + `
		and i.is_unique = 1 and i.has_filter = 0 and i.is_disabled = 0 and k.key_ordinal > 0
		order by o.object_id, i.is_primary_key desc, i.index_id, k.key_ordinal`,
	Sizes: `select o.name, sum(case u.type when 1 then p.rows else 0 end), sum(u.used_pages) * 8192
		from sys.objects o join sys.partitions p on p.object_id = o.object_id and p.index_id < 2
		join sys.allocation_units u on u.container_id = p.partition_id` + ofObjects + " group by o.name",
	Codec: codec, Comparing: comparing,

	// A snapshot transaction takes its view when it first reads a table.
	Isolation: sql.LevelSnapshot,
	Pin: `declare @pin nvarchar(max) = (select top 1 'select top 1 1 from ' + name from (
			select quotename(schema_name(schema_id)) + '.' + quotename(name) as name from sys.tables where is_memory_optimized = 0 and is_external = 0) tables
			where has_perms_by_name(name, 'OBJECT', 'SELECT') = 1);
		exec (@pin)`,
	Clock: "select log_end_lsn from sys.dm_db_log_stats(db_id())",

	Triggers: triggers{},
}

func literal(text string) string { return "N" + ident.Literal(text) }
