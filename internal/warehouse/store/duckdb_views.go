package store

import (
	"fmt"
	"slices"
	"strings"

	"weir/internal/project"
)

func (s duckStorage) catalogViews(r *Record) []catalogView {
	if r.Draft {
		return nil
	}
	t := duckTable{r}
	views := []catalogView{{"", t.current()}}
	if len(t.Key) > 0 {
		views = append(views, catalogView{project.DeltaSuffix, t.delta()})
	}
	if s.tx.Settings(t.Name).History {
		views = append(views, catalogView{project.HistorySuffix, t.history()})
	}
	return views
}

func (t duckTable) delta() string { return t.asDelta(t.liveInDelta(), t.deletedInDelta()) }

// asDelta returns a query of rows of T_Delta, from queries of the physical columns, Change_Type and the version that changed them.
func (t duckTable) asDelta(queries ...string) string {
	return t.renameClashes("Change_Type", "Change_Date").
		selectColumns(`, Change_Type, make_timestamptz(changed) as Change_Date`, "("+strings.Join(queries, " union all ")+")")
}

func (t duckTable) liveInDelta() string {
	return "select * exclude (_weir_version, _weir_inserted), if(_weir_inserted, 'I', 'U') as Change_Type, _weir_version as changed from " + t.withoutFillers(t.liveWithInserted())
}

func (t duckTable) deletedInDelta() string {
	var key, match []string
	for _, name := range t.Key {
		column := fmt.Sprintf("c%d", t.Index(name))
		key, match = append(key, column), append(match, fmt.Sprintf("r.%s is not distinct from l.%[1]s", column))
	}
	return fmt.Sprintf(`select r.* exclude (_weir_version, _weir_retired, _weir_deleted), 'D' as Change_Type, _weir_retired as changed from %s r anti join %s l on %s
		where _weir_deleted qualify row_number() over (partition by %s order by _weir_retired desc) = 1`,
		t.withoutFillers(t.retired()), t.withoutFillers(t.live()), strings.Join(match, " and "), strings.Join(key, ", "))
}

// DeltaDeleted returns a query of the rows of T_Delta that stand for deleted keys.
func (t *Table) DeltaDeleted() string {
	return duckTable{t.Record}.asDelta(duckTable{t.Record}.deletedInDelta())
}

// DeltaChanges returns queries of the other rows that T_Delta has lost and gained since a version that the table Knows.
// An old image doesn't say whether it was an insert or an update, so it is among the lost rows as both.
func (t *Table) DeltaChanges(since int64) (lost, gained string) {
	d := duckTable{t.Record}
	lost = fmt.Sprintf(`select * exclude (_weir_version, _weir_retired, _weir_deleted), unnest(['I', 'U']) as Change_Type, _weir_version as changed
		from %s where _weir_version <= %d and _weir_retired > %[2]d`, d.withoutFillers(d.retired()), since)
	return d.asDelta(lost), d.asDelta(fmt.Sprintf("%s where _weir_version > %d", d.liveInDelta(), since))
}

func (t duckTable) history() string { return t.historyWhere("true", "true") }

// historyWhere returns a query of the rows of T_History that are live and meet one condition, or retired and meet another.
func (t duckTable) historyWhere(live, retired string) string {
	return t.asHistory(fmt.Sprintf(`select * exclude (_weir_inserted), null::bigint as _weir_retired from %s where %s
		union all select * exclude (_weir_deleted) from %s where %s`, t.withoutFillers(t.live()), live, t.withoutFillers(t.retired()), retired))
}

// asHistory returns a query of rows of T_History, from one of the physical columns, _weir_version and _weir_retired.
func (t duckTable) asHistory(query string) string {
	return t.renameClashes("Valid_From", "Valid_To").
		selectColumns(`, make_timestamptz(_weir_version) as Valid_From, make_timestamptz(_weir_retired) as Valid_To`, "("+query+")")
}

// HistoryChanges returns queries of the rows that T_History has lost, gained and kept since a version that the table Knows.
// It loses a row when that gets its Valid_To.
func (t *Table) HistoryChanges(since int64) (lost, gained, kept string) {
	d := duckTable{t.Record}
	written, retired := fmt.Sprint("_weir_version > ", since), fmt.Sprint("_weir_retired > ", since)
	lost = fmt.Sprintf("select * replace (null::bigint as _weir_retired) from %s where %s and not %s", d.withoutFillers(d.retired()), retired, written)
	return d.asHistory(lost), d.historyWhere(written, retired), d.historyWhere("not "+written, "not "+retired)
}

// renameClashes returns the record for a view that adds columns of its own:
// a user's column that has one of their names gains the prefix Source_.
func (t duckTable) renameClashes(viewColumns ...string) *Record {
	shown := *t.Record
	shown.Columns = slices.Clone(t.Columns)
	for _, name := range viewColumns {
		if i := t.Index(name); i >= 0 {
			for shown.Index(name) >= 0 {
				name = "Source_" + name
			}
			shown.Columns[i].Name = name
		}
	}
	return &shown
}
