package transform_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/transform"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/testkit/projecttest"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

// world is a store in memory, whose tables a test writes as a replication flow would.
type world struct {
	testing.TB
	store   *store.Store
	runner  *transform.Runner
	project *project.Project
	// clock, unless zero, is the present for runs and for queries.
	clock time.Time
	// moment, unless nil, is that at which runs read.
	moment *store.Moment
}

func newWorld(t testing.TB) *world {
	t.Helper()
	s, err := store.Open(t.Context(), "", store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return &world{TB: t, store: s, runner: transform.New(s)}
}

func name(text string) ident.Name { return project.ParseName(text, project.DefaultSpace) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// define takes a new weir.yaml.
func (w *world) define(yaml string) {
	w.Helper()
	var err error
	w.project, err = project.Parse(yaml, projecttest.Types...)
	w.must(err)
}

// create makes a table of a query's rows.
func (w *world) create(table, query string, key ...string) {
	w.Helper()
	w.must(w.store.Update(w.Context(), []ident.Name{name(table)}, func(tx *store.Tx) error {
		columns, err := tx.Describe(w.Context(), query)
		if err == nil {
			_, err = tx.Create(w.Context(), name(table), name("RF"), change.Schema{Columns: columns, Key: key})
		}
		return err
	}))
	w.write(table, query, store.All())
}

func (w *world) write(table, query string, scope store.Scope) {
	w.Helper()
	w.must(w.store.Update(w.Context(), []ident.Name{name(table)}, func(tx *store.Tx) error {
		w.reach(tx, query)
		_, err := tx.Merge(w.Context(), tx.Records.Get(name(table)), store.Write{Rows: query, Scope: scope})
		return err
	}))
}

func (w *world) upsert(table, query string) {
	w.Helper()
	w.write(table, query, store.Upsert())
}

func (w *world) delete(table, condition string) {
	w.Helper()
	w.write(table, "", store.Where(condition))
}

// open makes an open table, and exec runs a statement on one.
func (w *world) open(table string, key []string, columns ...project.TableColumn) {
	w.Helper()
	w.must(w.store.Update(w.Context(), []ident.Name{name(table)}, func(tx *store.Tx) error {
		return query.DeployOpen(w.Context(), tx, &project.Table{Meta: project.Meta{Name: name(table)}, Open: true, Key: key, Columns: columns})
	}))
}

func (w *world) exec(table, statement string) {
	w.Helper()
	w.must(w.store.Update(w.Context(), []ident.Name{name(table)}, func(tx *store.Tx) error { return tx.Script(w.Context(), statement) }))
}

func (w *world) configure(table string, settings store.Settings) {
	w.Helper()
	w.must(w.store.Update(w.Context(), []ident.Name{name(table)}, func(tx *store.Tx) error { return tx.Configure(w.Context(), name(table), settings) }))
}

func (w *world) table(table string) (record *store.Record) {
	w.must(w.store.View(w.Context(), func(tx *store.Tx) error { record = tx.Records.Get(name(table)); return nil }))
	return record
}

// rows returns a query's rows as sorted lines, with commas between the values.
func (w *world) rows(query string, args ...any) []string {
	w.Helper()
	rows, err := w.tryRows(query, args...)
	w.must(err)
	return rows
}

func (w *world) tryRows(sql string, args ...any) (rows []string, err error) {
	session, err := w.store.Begin(w.Context())
	if err != nil {
		return nil, err
	}
	defer session.Close()
	w.reach(session, sql)
	if !w.clock.IsZero() {
		w.must(query.NewCatalog(w.project, session).FreezeClock(w.Context(), w.clock))
	}
	err = session.Each(w.Context(), "select coalesce(columns(*)::varchar, 'NULL') from ("+sql+")", func(row *duck.Rows) error {
		values := row.Names()
		for i := range values {
			values[i] = row.Text(i)
		}
		rows = append(rows, strings.Join(values, ","))
		return nil
	}, args...)
	slices.Sort(rows)
	return rows, err
}

// reach lets a query name the tables of a file space, without being bound.
func (w *world) reach(tx *store.Tx, query string) {
	for _, table := range tx.Records.Tables() {
		if table.InLake && strings.Contains(query, table.Name.Name) {
			table, err := tx.Table(w.Context(), table.Name)
			w.must(err)
			w.must(tx.Script(w.Context(), "create temp view "+ident.Quote(table.Name.Name)+" as "+table.Current()))
		}
	}
}

// holds checks a query's rows, given as sorted lines.
func (w *world) holds(query string, want ...string) {
	w.Helper()
	if got := w.rows(query); !slices.Equal(got, want) {
		w.Errorf("%s gives %q, want %q", query, got, want)
	}
}

// outcome is what a run reported.
type outcome struct {
	mu sync.Mutex
	api.Run
	log []string
}

func (o *outcome) Logf(level api.Level, format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.log = append(o.log, string(level)+": "+fmt.Sprintf(format, args...))
}

func (o *outcome) Update(update func(*api.Run)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	update(&o.Run)
}

func (o *outcome) String() string {
	return fmt.Sprintf("%s +%d ~%d -%d", o.Strategy, o.Rows.Inserted, o.Rows.Updated, o.Rows.Deleted)
}

func (w *world) job(flow string) transform.Job {
	return transform.Job{Project: w.project, Object: w.project.Object(name(flow)), Staged: transform.Staged{Clock: w.clock}}
}

func (w *world) try(job transform.Job) (*outcome, error) {
	result := &outcome{}
	return result, w.runner.Run(store.WithMoment(w.Context(), w.moment), job, result)
}

// run runs a flow, and checks its strategy and counts, as in "incremental +1 ~0 -2".
func (w *world) run(flow, want string) *outcome {
	w.Helper()
	return w.runJob(w.job(flow), want)
}

func (w *world) runJob(job transform.Job, want string) *outcome {
	w.Helper()
	result, err := w.try(job)
	w.must(err)
	if !strings.HasPrefix(result.String(), want) {
		w.Errorf("the run was %q because %s, want %q", result, result.Reason, want)
	}
	return result
}

// fails checks that a run fails with a message that has all the given parts.
func (w *world) fails(flow string, parts ...string) {
	w.Helper()
	_, err := w.try(w.job(flow))
	w.mentions(fmt.Sprint(err), parts...)
}

func (w *world) mentions(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q lacks %q", text, part)
		}
	}
}
