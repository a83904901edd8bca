package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
)

// innoDBTables is the view that has the id of each table and partition. It takes the PROCESS privilege.
func (t triggers) innoDBTables() string {
	if !t.version.mariaDB && t.version.atLeast(8, 0) {
		return "information_schema.innodb_tables"
	}
	return "information_schema.innodb_sys_tables"
}

// storageIDs returns digests of InnoDB's table ids. Only those show an EXCHANGE PARTITION or IMPORT
// TABLESPACE on a table without partitions. A partitioned table has no id of its own.
func (t triggers) storageIDs(ctx context.Context, session sqldb.Querier, tables []connector.Ref) ([]string, error) {
	var inDatabases []string
	for _, table := range tables {
		pattern := strings.ToLower(escapedInFiles.ReplaceAllString(table.Container, "%")) + "/%"
		inDatabases = append(inDatabases, "lower(name) like "+textLiteral(pattern))
	}
	slices.Sort(inDatabases)
	rows, err := session.Query(ctx, "select name, table_id from "+t.innoDBTables()+" where "+strings.Join(slices.Compact(inDatabases), " or ")+" order by 2")
	if Refused(err, accessDenied...) {
		connector.Warn(ctx, "user "+t.config.User+" can't see whether EXCHANGE PARTITION or IMPORT TABLESPACE gives a table other rows, "+
			"which fires no trigger; have an administrator grant it process on *.*")
		return nil, nil
	}
	byName := map[string][]string{}
	for _, row := range rows {
		name := looseName(unescaped(row[0]))
		byName[name] = append(byName[name], row[1])
	}
	ids := make([]string, len(tables))
	for i, table := range tables {
		ids[i] = fmt.Sprint(digest(fmt.Sprint(byName[looseName(table.Container+"/"+table.Name)])))
	}
	return ids, err
}

// fileEscape matches an escaped character in a file's name: either its code point, or an index into a table in the server.
var fileEscape = regexp.MustCompile(`@[0-9a-f]{4}|@..`)

// someLetter stands for any character that may be escaped by such an index.
const someLetter = '?'

// unescaped decodes an InnoDB name, as far as that is possible without the server's table.
func unescaped(name string) string {
	return fileEscape.ReplaceAllStringFunc(strings.TrimSuffix(name, "@@@"), func(escape string) string { // That follows a name which Windows reserves.
		code, err := strconv.ParseUint(escape[1:], 16, 16)
		if err != nil {
			return string(someLetter)
		}
		return string(rune(code))
	})
}

// looseName gives the same result for a table's name and for InnoDB's name of it. If
// two tables get the same result, the only cost is an unneeded reload.
func looseName(name string) string {
	return strings.ToLower(strings.Map(func(c rune) rune {
		if 0x80 <= c && c < 0x2500 || c >= 0xff00 {
			return someLetter
		}
		return c
	}, name))
}
