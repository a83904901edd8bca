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

func (t duckTable) delta() string {
	var key, match []string
	for _, name := range t.Key {
		column := fmt.Sprintf("c%d", t.Index(name))
		key, match = append(key, column), append(match, fmt.Sprintf("r.%s is not distinct from l.%[1]s", column))
	}
	return t.renameClashes("Change_Type", "Change_Date").selectColumns(`, Change_Type, make_timestamptz(changed) as Change_Date`, fmt.Sprintf(`(
		select * exclude (_weir_version, _weir_inserted), if(_weir_inserted, 'I', 'U') as Change_Type, _weir_version as changed from %[1]s
		union all
		select r.* exclude (_weir_version, _weir_retired, _weir_deleted), 'D', _weir_retired from %[2]s r anti join %[1]s l on %[3]s
		where _weir_deleted qualify row_number() over (partition by %[4]s order by _weir_retired desc) = 1)`,
		t.withoutFillers(t.live()), t.withoutFillers(t.retired()), strings.Join(match, " and "), strings.Join(key, ", ")))
}

func (t duckTable) history() string {
	return t.renameClashes("Valid_From", "Valid_To").selectColumns(`, make_timestamptz(_weir_version) as Valid_From, make_timestamptz(_weir_retired) as Valid_To`, fmt.Sprintf(`(
		select * exclude (_weir_inserted), null::bigint as _weir_retired from %s union all select * exclude (_weir_deleted) from %s)`,
		t.withoutFillers(t.live()), t.withoutFillers(t.retired())))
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
