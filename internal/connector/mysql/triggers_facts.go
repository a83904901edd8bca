package mysql

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
)

// facts returns the Facts and the Gap of a table's plan. ALTER TABLE can drop, swap, cut or
// convert values and leave the columns as they were, so the time of the last one is among them.
func (t triggers) facts(ctx context.Context, table connector.Table) (facts string, gap func(earlier string) string, err error) {
	altered, partitioned, err := t.lastAltered(ctx, table.Ref)
	var partitions string
	if partitioned && err == nil {
		partitions, err = t.partitions(ctx, table.Ref)
	}
	if err != nil {
		return "", nil, err
	}
	altered = fmt.Sprint(altered, "-", digest(triggerHost(t).Definition(table)))
	types, retyped := sqldb.Retyped(table)
	return partitions + "@" + altered + " " + types, func(earlier string) string {
		storage, earlierTypes, _ := strings.Cut(earlier, " ")
		earlierPartitions, earlierAltered, timed := strings.Cut(storage, "@")
		switch {
		case earlierPartitions != partitions:
			return "a partition was truncated, dropped, exchanged or rebuilt"
		case timed && earlierAltered != altered:
			return string(gapAltered)
		}
		return retyped(earlierTypes)
	}, nil
}

// lastAltered returns the second in which a table was made or last altered. It
// waits for the end of that second, so that any later change has another.
func (t triggers) lastAltered(ctx context.Context, table connector.Ref) (second string, partitioned bool, err error) {
	rows, err := t.ask(ctx, `select unix_timestamp(create_time), timestampdiff(microsecond, create_time, now(6)), create_options like '%partitioned%'
		from information_schema.tables where table_schema = `+textLiteral(table.Container)+" and table_name = "+textLiteral(table.Name))
	if err != nil || len(rows) == 0 {
		return "", false, err
	}
	const secondOver = time.Second + 20*time.Millisecond // The clock of a file's times lags by a tick.
	age := time.Duration(number(rows[0][1])) * time.Microsecond
	if age > 0 && age < secondOver {
		err = connector.Sleep(ctx, secondOver-age)
	}
	return rows[0][0], rows[0][2] == "1", err
}

var escapedInFiles = regexp.MustCompile(`\W+`)

// partitions returns a digest of the partitions' ids. Only those show that a partition was truncated or exchanged.
func (t triggers) partitions(ctx context.Context, table connector.Ref) (string, error) {
	pattern := escapedInFiles.ReplaceAllString(table.Container, "%") + "/" + escapedInFiles.ReplaceAllString(table.Name, "%") + "#p#%"
	rows, err := t.ask(ctx, "select table_id from "+t.innoDBTables()+" where lower(name) like "+textLiteral(strings.ToLower(pattern))+" order by 1")
	if Refused(err, accessDenied...) || err == nil && len(rows) == 0 {
		return "", fault.New("weir needs to detect when a partition of %s is truncated, which fires no trigger", table).Fix("%s", t.grant(ctx, "process on *.*"))
	}
	return fmt.Sprint(digest(fmt.Sprint(rows))), err
}
