package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// A query always uses the current catalog, whatever its snapshot. The queries below run after a read, in the same transaction,
// while its locks keep the catalog from changing. They return a table that was not read as it was described.
const (
	lockedTables = `select l.relation::regclass::text from pg_locks l left join pg_class c on c.oid = l.relation
		where l.pid = pg_backend_pid() and l.locktype = 'relation' and l.relation >= 16384 and `
	// A table whose file was replaced since the snapshot may have looked empty.
	hasNewFile = "c.relkind in ('r', 'm') and c.relfilenode not in (0, pg_relation_filenode(c.oid))"
	rewritten  = lockedTables + hasNewFile
	// An extension may read tables of its own on a query's behalf, as for rows that it keeps compressed.
	isUsersTable = `(pg_identify_object('pg_class'::regclass, l.relation, 0)).type in ('table', 'foreign table') and not exists (
		select from pg_depend where deptype = 'e'
			and (classid = 'pg_class'::regclass and objid = c.oid or classid = 'pg_namespace'::regclass and objid = c.relnamespace))`
)

// alteredTablesSQL also detects another table under the table's name or among its partitions, and a renamed column.
func alteredTablesSQL(table connector.Table) string {
	if table.View {
		return rewritten
	}
	r := relationOf(table)
	var parts, columns []string
	for _, p := range r.Parts {
		parts = append(parts, strconv.FormatUint(uint64(p.OID), 10))
	}
	for _, column := range table.Columns {
		columns = append(columns, fmt.Sprintf("(%d, %s)", r.attribute(column.Name).Number, ident.Literal(column.Name)))
	}
	return fmt.Sprintf(`%s (%s or l.relation <> all ('{%s}') and %s)
		union all select %s from (values %s) a (number, name)
		where (pg_identify_object_as_address('pg_class'::regclass, %d::oid, number)).object_names[3] is distinct from name`,
		lockedTables, hasNewFile, strings.Join(parts, ","), isUsersTable, ident.Literal(table.Ref.String()), strings.Join(columns, ", "), r.OID)
}

func alteredMeanwhile(table string) error {
	return fault.Transientf("%s was truncated, rewritten or altered while it was being read", table).Fix("run again")
}
