package journal

import (
	"database/sql"
	"slices"
	"strings"
	"time"

	"weir/internal/api"
)

// countUsage adds to usage what a run did between two saves. Its time is divided
// among the days that it covers; its rows and bytes go to the last of them.
func countUsage(tx *sql.Tx, run *api.Run, zone *time.Location, was, now api.Usage) error {
	idle := run.DurationMS - now.DurationMS // A flow that is kept fresh does not work all the time.
	at := func(ms int64) time.Time { return run.StartedAt.Add(time.Duration(idle+ms) * time.Millisecond).In(zone) }
	from, to, runs := at(was.DurationMS), at(now.DurationMS), now.Runs-was.Runs
	for {
		year, month, day := from.Date()
		midnight := time.Date(year, month, day+1, 0, 0, 0, 0, zone)
		if !midnight.After(from) { // the clocks skip this midnight
			midnight = midnight.Add(time.Hour)
		}
		if !midnight.Before(to) {
			break
		}
		if err := addUsage(tx, run, from, runs, midnight.Sub(from), api.Usage{}, api.Usage{}); err != nil {
			return err
		}
		from, runs = midnight, 0
	}
	return addUsage(tx, run, from, runs, to.Sub(from), was, now)
}

func addUsage(tx *sql.Tx, run *api.Run, day time.Time, runs int64, spent time.Duration, was, now api.Usage) error {
	_, err := tx.Exec(`insert into usage values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) on conflict do update set
		runs = runs + excluded.runs, ms = ms + excluded.ms, bytes = bytes + excluded.bytes,
		read = read + excluded.read, inserted = inserted + excluded.inserted, updated = updated + excluded.updated,
		deleted = deleted + excluded.deleted, rejected = rejected + excluded.rejected`,
		day.Format(time.DateOnly), run.Space, run.Name, runs, spent.Milliseconds(), now.Bytes-was.Bytes,
		now.Rows.Read-was.Rows.Read, now.Rows.Inserted-was.Rows.Inserted, now.Rows.Updated-was.Rows.Updated,
		now.Rows.Deleted-was.Rows.Deleted, now.Rows.Rejected-was.Rows.Rejected)
	return err
}

// Usage totals the days that a request chooses, in some spaces or for nil in all. Its By is not empty.
func (j *Journal) Usage(r api.UsageRequest, spaces []string) ([]api.Usage, error) {
	columns := []string{"''", "''", "''"}
	if slices.Contains(r.By, "day") {
		columns[0] = "day"
	}
	if slices.Contains(r.By, "space") {
		columns[1] = "space"
	}
	if slices.Contains(r.By, "flow") {
		columns[1], columns[2] = "space", "name"
	}
	return list(j, func(rows *sql.Rows) (api.Usage, error) {
		var u api.Usage
		err := rows.Scan(&u.Day, &u.Space, &u.Name, &u.Runs, &u.DurationMS, &u.Bytes,
			&u.Rows.Read, &u.Rows.Inserted, &u.Rows.Updated, &u.Rows.Deleted, &u.Rows.Rejected)
		u.Hours = (time.Duration(u.DurationMS) * time.Millisecond).Hours()
		return u, err
	}, "select "+strings.Join(columns, ", ")+`, sum(runs), sum(ms), sum(bytes),
		sum(read), sum(inserted), sum(updated), sum(deleted), sum(rejected)
		from usage where day >= ?1 and (?2 = '' or day <= ?2) and (?3 is null or space in (select value from json_each(?3)))
		group by 1, 2, 3 order by 1, 2, 3`, r.From, r.To, jsonList(spaces, strings.Clone))
}
