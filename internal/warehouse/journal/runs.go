package journal

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
)

// Entry is a run that is being recorded. One goroutine uses it at a time.
type Entry struct {
	journal *Journal
	// zone is where its days begin, or nil if it does not count as usage.
	zone *time.Location
	// counted is what usage holds of it so far.
	counted api.Usage
}

// Begin records a new run and sets its ID. The run counts as usage on the days
// of the given zone, unless that is nil.
func (j *Journal) Begin(run *api.Run, zone *time.Location) (*Entry, error) {
	text, err := json.Marshal(run)
	if err != nil {
		return nil, err
	}
	err = j.db.QueryRow(`insert into runs (root, object, status, started, open, run)
		values ((select coalesce(root, id) from runs where id = ?), ?, ?, ?, true, ?) returning id`,
		run.Parent, key(run.Object()), run.Status, run.StartedAt.UnixMilli(), string(text)).Scan(&run.ID)
	return &Entry{journal: j, zone: zone}, j.explain(err)
}

// unsavedRun is the final state of a run that could not be written yet.
type unsavedRun struct {
	entry *Entry
	run   api.Run
}

// Save records the run's present state. A final state that can't be written is
// still returned to readers, and written after the next Save that succeeds.
func (e *Entry) Save(run *api.Run) error {
	unsaved := &e.journal.unsaved
	if err := e.save(run); err != nil {
		if run.Ended() {
			unsaved.Store(run.ID, &unsavedRun{e, *run})
		}
		return err
	}
	for id := range unsaved.Range {
		taken, _ := unsaved.LoadAndDelete(id)
		if pending, ok := taken.(*unsavedRun); ok && pending.entry.save(&pending.run) != nil {
			unsaved.Store(id, pending)
		}
	}
	return nil
}

func (e *Entry) save(run *api.Run) error {
	total := api.Usage{Runs: 1, DurationMS: *cmp.Or(run.RefreshMS, &run.DurationMS), Rows: run.Rows, Bytes: run.Bytes}
	err := e.journal.write(func(tx *sql.Tx) error {
		if err := save(tx, run); err != nil || e.zone == nil {
			return err
		}
		return countUsage(tx, run, e.zone, e.counted, total)
	})
	if err == nil {
		e.counted = total
	}
	return err
}

func save(tx *sql.Tx, run *api.Run) error {
	text, err := json.Marshal(run)
	if err != nil {
		return err
	}
	status := run.Status
	if !run.Ended() {
		status = api.Running // also while it is active or retrying
	}
	_, err = tx.Exec("update runs set status = ?, open = ?, run = ? where id = ?", status, !run.Ended(), string(text), run.ID)
	return err
}

var errInterrupted = errors.New("interrupted: weir crashed or was killed during this run")

// closeInterrupted ends each open run at the time of its last saved state.
func (j *Journal) closeInterrupted() error {
	runs, err := j.runs("open")
	if err != nil || len(runs) == 0 {
		return err
	}
	return j.write(func(tx *sql.Tx) error {
		for _, run := range runs {
			run.Interrupted = true
			run.End(run.StartedAt.Add(time.Duration(run.DurationMS)*time.Millisecond), api.Failed, errInterrupted)
			if err := save(tx, &run); err != nil {
				return err
			}
			if _, err := tx.Exec(insertLine, run.ID, time.Now().UnixMilli(), api.Error, *run.Error); err != nil {
				return err
			}
		}
		return nil
	})
}

// Run returns the run with an id, or nil.
func (j *Journal) Run(id int64) (*api.Run, error) { return first(j.runs("id = ?", id)) }

// Last returns an object's newest run that was neither skipped nor simulated, or nil.
func (j *Journal) Last(object ident.Name) (*api.Run, error) {
	return first(j.runs("object = ? and "+affectsStatus+" order by id desc limit 1", key(object)))
}

// LastEnded is Last, of the runs that are over.
func (j *Journal) LastEnded(object ident.Name) (*api.Run, error) {
	return first(j.runs("object = ? and not open and "+affectsStatus+" order by id desc limit 1", key(object)))
}

// LastCompleted returns the id of an object's newest run that has done its work and ended, or 0.
func (j *Journal) LastCompleted(object ident.Name) (id int64, err error) {
	err = j.db.QueryRow(`select coalesce((select id from runs where object = ? and +status = ?
		and run ->> 'simulated' is null and run ->> 'continuous' is null order by id desc limit 1), 0)`, key(object), api.Completed).Scan(&id)
	return id, j.explain(err)
}

// LastScheduled returns when a schedule last triggered a run of an object, or
// the zero time if it has not done so since the given one.
func (j *Journal) LastScheduled(object ident.Name, since time.Time) (time.Time, error) {
	run, err := first(j.runs("object = ? and started >= ? and run ->> 'trigger' = ? order by id desc limit 1",
		key(object), since.UnixMilli(), api.BySchedule))
	if run == nil {
		return time.Time{}, err
	}
	return run.StartedAt, err
}

// affectsStatus is true of a run that says something of its object's state.
const affectsStatus = "+status <> 'skipped' and run ->> 'simulated' is null"

// Children returns the runs that a run started itself, the oldest first.
func (j *Journal) Children(id int64) ([]api.Run, error) {
	return j.runs("root = (select coalesce(root, id) from runs where id = ?1) and run ->> 'parent' = ?1 order by id", id)
}

func (j *Journal) runs(where string, args ...any) ([]api.Run, error) {
	return list(j, func(rows *sql.Rows) (api.Run, error) {
		var run api.Run
		var id int64
		var text sql.RawBytes
		if err := rows.Scan(&id, &text); err != nil {
			return run, err
		}
		unsaved, _ := j.unsaved.Load(id)
		if pending, ok := unsaved.(*unsavedRun); ok {
			return pending.run, nil
		}
		err := json.Unmarshal(text, &run)
		run.ID = id
		return run, err
	}, "select id, run from runs where "+where, args...)
}

// Rename gives an object's runs, usage and state to its new name.
func (j *Journal) Rename(from, to ident.Name) error {
	return j.write(func(tx *sql.Tx) error {
		_, err := tx.Exec("update runs set object = ?, run = json_set(run, '$.space', ?, '$.name', ?) where object = ?",
			key(to), to.Space, to.Name, key(from))
		if err != nil {
			return err
		}
		if _, err := tx.Exec("update or replace state set object = ? where object = ?", key(to), key(from)); err != nil {
			return err
		}
		// A day on which both names ran stays split, which loses nothing.
		_, err = tx.Exec("update or ignore usage set space = ?, name = ? where space = ? and name = ?",
			to.Space, to.Name, from.Space, from.Name)
		return err
	})
}

// Prune forgets the runs and log lines from before a time. It keeps usage,
// open runs, and each object's last run with those below it.
func (j *Journal) Prune(before time.Time) error {
	// Ids grow with time, so both scans end at the first row that is young enough.
	return j.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(`delete from runs as old
			where id < coalesce((select id from runs where started >= ?1 order by id limit 1), 1 << 62)
			and not open and started + (run ->> 'duration_ms') < ?1
			and not exists (select 1 from runs as top where top.id in (old.id, old.root)
				and top.id = (select id from runs where object = top.object and `+affectsStatus+` order by id desc limit 1))`,
			before.UnixMilli())
		if err != nil {
			return err
		}
		_, err = tx.Exec(`delete from logs
			where id < coalesce((select id from logs where time >= ? order by id limit 1), 1 << 62)
			and not exists (select 1 from runs where runs.id = logs.run and not open)`, before.UnixMilli())
		return err
	})
}

func key(name ident.Name) string { return name.Key().String() }

func first[T any](items []T, err error) (*T, error) {
	if len(items) == 0 {
		return nil, err
	}
	return &items[0], err
}
