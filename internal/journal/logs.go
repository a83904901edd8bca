package journal

import (
	"database/sql"
	"time"

	"weir/internal/api"
)

const insertLine = "insert into logs (run, time, level, message) values (?, ?, ?, ?) returning id"

// Log adds a line to a run's log, and sets its ID.
func (j *Journal) Log(line *api.LogLine) error {
	return j.fail(j.db.QueryRow(insertLine, line.Run, line.Time.UnixMilli(), line.Level, line.Message).Scan(&line.ID))
}

// Lines returns up to limit lines of a run and the runs below it, in order,
// that follow the line with the id after.
func (j *Journal) Lines(run, after int64, limit int) ([]api.LogLine, error) {
	return list(j, func(rows *sql.Rows) (api.LogLine, error) {
		var line api.LogLine
		var at int64
		err := rows.Scan(&line.ID, &line.Run, &line.Name, &at, &line.Level, &line.Message)
		line.Time = time.UnixMilli(at).UTC()
		return line, err
	}, `with recursive
		family as materialized (select id, run ->> 'parent' as parent, run ->> 'name' as name from runs
			where root = (select coalesce(root, id) from runs where id = ?1)),
		tree as (select id, run ->> 'name' as name from runs where id = ?1
			union all select family.id, family.name from tree join family on family.parent = tree.id)
		select logs.id, logs.run, tree.name, time, level, message
		from tree cross join logs on logs.run = tree.id where logs.id > ?2 order by logs.id limit ?3`, run, after, limit)
}
