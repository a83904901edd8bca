package journal

import (
	"database/sql"
	"encoding/json"
	"time"

	"weir/internal/api"
)

const insertLine = "insert into logs (run, time, level, message) values (?, ?, ?, ?) returning id"

// Log adds a line to a run's log, and sets its ID.
func (j *Journal) Log(line *api.LogLine) error {
	return j.explain(j.db.QueryRow(insertLine, line.Run, line.Time.UnixMilli(), line.Level, line.Message).Scan(&line.ID))
}

// Lines returns up to limit lines of a run and the runs below it, in order,
// that follow the line with the id after.
func (j *Journal) Lines(run, after int64, limit int) ([]api.LogLine, error) {
	return list(j, func(rows *sql.Rows) (api.LogLine, error) {
		var line api.LogLine
		var at int64
		var otherSpaces []byte
		err := rows.Scan(&line.ID, &line.Run, &line.Space, &line.Name, &otherSpaces, &at, &line.Level, &line.Message)
		if err == nil && otherSpaces != nil {
			err = json.Unmarshal(otherSpaces, &line.OtherSpaces)
		}
		line.Time = time.UnixMilli(at).UTC()
		return line, err
	}, `with recursive
		family as materialized (select id, run ->> 'parent' as parent from runs
			where root = (select coalesce(root, id) from runs where id = ?1)),
		tree as (select ?1 as id union all select family.id from tree join family on family.parent = tree.id),
		named as materialized (select id, run ->> 'space' as space, run ->> 'name' as name, run ->> 'reaches' as reaches
			from tree cross join runs using (id))
		select logs.id, logs.run, named.space, named.name, named.reaches, time, level, message
		from named cross join logs on logs.run = named.id where logs.id > ?2 order by logs.id limit ?3`, run, after, limit)
}
