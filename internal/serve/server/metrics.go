package server

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
)

// family is one metric with all its labelled values, in Prometheus's text format.
type family struct {
	name, kind, help string
	samples          strings.Builder
}

type exposition []*family

func (e *exposition) family(name, kind, help string) *family {
	f := &family{name: name, kind: kind, help: help}
	*e = append(*e, f)
	return f
}

var labelText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add takes labels as pairs of a name and a value.
func (f *family) add(value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelText.Replace(pair[1])+`"`)
	}
	series := strings.TrimSuffix(f.name+"{"+strings.Join(pairs, ",")+"}", "{}")
	fmt.Fprintln(&f.samples, series, strconv.FormatFloat(value, 'f', -1, 64))
}

func (e exposition) write(w io.Writer) {
	for _, f := range e {
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%[4]s", f.name, f.help, f.kind, f.samples.String())
	}
}

// ask makes a call that sends no items.
func ask[Response any](s *Server, r *http.Request, method string, request any) (Response, error) {
	call := access.Call{Caller: api.CallerOf(r.Context()), Method: method, Request: request}
	answer, err := s.guard.Do(r.Context(), call, func() error { return nil }, nil)
	response, _ := answer.(Response)
	return response, err
}

// serveMetrics is made of the calls that the caller could make, and so tells nothing more.
func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	c := &call{access: api.Access{Reads: true}, cancel: func() {}, ended: make(chan struct{})}
	if !s.enter(c) {
		s.postpone(w, r)
		return
	}
	defer s.leave(c)
	var usage []api.Usage
	statuses, err := ask[[]api.ObjectStatus](s, r, "Status", &api.StatusRequest{})
	if err == nil {
		usage, err = ask[[]api.Usage](s, r, "Usage", &api.UsageRequest{By: []string{"flow"}})
	}
	var tables []api.Table
	if err == nil {
		tables, err = ask[[]api.Table](s, r, "Tables", &api.Reading{})
	}
	if err != nil {
		refuse(w, err)
		return
	}
	var e exposition
	e.objects(statuses)
	e.tables(append(tables, unbuilt(statuses, tables)...))
	e.usage(usage)
	e.process()
	s.mu.Lock()
	n := s.network
	s.mu.Unlock()
	if n != nil {
		e.family("weir_http_connections", "gauge", "Open connections.").add(float64(n.connections.Load()))
		n.requests.expose(&e)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	e.write(w)
}

func (e *exposition) objects(statuses []api.ObjectStatus) {
	state := e.family("weir_object_status", "gauge", "1 for the status that an object has.")
	ended := e.family("weir_last_run_end_timestamp_seconds", "gauge", "When the last run ended.")
	took := e.family("weir_last_run_duration_seconds", "gauge", "How long the last run took, or has taken so far.")
	next := e.family("weir_next_run_timestamp_seconds", "gauge", "When the schedule starts the next run.")
	lag := e.family("weir_replication_lag_seconds", "gauge", "Age of the latest moment up to which all the flow's targets are known to be complete.")
	objectLag := e.family("weir_replication_object_lag_seconds", "gauge", "Age of the latest moment up to which a target is known to be complete.")
	retained := e.family("weir_replication_retained_bytes", "gauge", "Log that the source keeps for the flow.")
	broken := e.family("weir_replication_failed_objects", "gauge", "Objects of the flow that have failed.")
	for _, s := range statuses {
		object := []string{"space", s.Space, "name", s.Name.Name}
		state.add(1, append(object, "kind", s.Kind, "status", string(s.Status))...)
		if s.LastRun != nil {
			took.add(float64(s.LastRun.DurationMS)/1000, object...)
			if s.LastRun.Ended() {
				ended.add(float64(s.LastRun.EndedAt.Unix()), object...)
			}
		}
		if s.NextRun != nil {
			next.add(float64(s.NextRun.Unix()), object...)
		}
		if s.ReplicationStatus == nil {
			continue
		}
		if s.LagMS != nil {
			lag.add(float64(*s.LagMS)/1000, object...)
		}
		for _, o := range s.Objects {
			if o.LagMS != nil {
				objectLag.add(float64(*o.LagMS)/1000, append(object, "target", o.Target)...)
			}
		}
		if s.RetainedBytes != nil {
			retained.add(float64(*s.RetainedBytes), object...)
		}
		broken.add(float64(len(slices.DeleteFunc(s.Objects, func(o api.ObjectRun) bool { return o.Status != api.Failed }))), object...)
	}
}

// unbuilt returns the targets that have a freshness, and no table yet.
func unbuilt(statuses []api.ObjectStatus, built []api.Table) (tables []api.Table) {
	for _, s := range statuses {
		if s.Promised == "" || s.TransformationStatus == nil || s.Loaded {
			continue
		}
		name := ident.Name{Space: s.Space, Name: strings.TrimPrefix(s.Target, s.Space+".")}
		if !slices.ContainsFunc(built, func(t api.Table) bool { return t.Name.Is(name) }) {
			tables = append(tables, api.Table{Name: name, Freshness: s.Freshness})
		}
	}
	return tables
}

func (e *exposition) tables(tables []api.Table) {
	asOf := e.family("weir_table_fresh_as_of_timestamp_seconds", "gauge", "The latest moment up to which every source system's changes are known to be in the table.")
	lag := e.family("weir_table_lag_seconds", "gauge", "Age of that moment.")
	late := e.family("weir_table_late", "gauge", "1 while a table with a freshness is older than that, and otherwise 0.")
	for _, t := range tables {
		table := []string{"space", t.Space, "name", t.Name.Name}
		if t.FreshAsOf != nil {
			asOf.add(float64(t.FreshAsOf.UnixMilli())/1000, table...)
			lag.add(float64(*t.LagMS)/1000, table...)
		}
		if t.Late {
			late.add(1, table...)
		} else if t.Promised != "" {
			late.add(0, table...)
		}
	}
}

func (e *exposition) usage(usage []api.Usage) {
	runs := e.family("weir_runs_total", "counter", "Runs begun.")
	seconds := e.family("weir_run_seconds_total", "counter", "Time spent running.")
	bytes := e.family("weir_read_bytes_total", "counter", "Bytes read by runs.")
	rows := e.family("weir_rows_total", "counter", "Rows that runs have read, inserted, updated, deleted or rejected.")
	for _, u := range usage {
		object := []string{"space", u.Space, "name", u.Name}
		runs.add(float64(u.Runs), object...)
		seconds.add(float64(u.DurationMS)/1000, object...)
		bytes.add(float64(u.Bytes), object...)
		counts := []int64{u.Rows.Read, u.Rows.Inserted, u.Rows.Updated, u.Rows.Deleted, u.Rows.Rejected}
		for i, operation := range []string{"read", "inserted", "updated", "deleted", "rejected"} {
			rows.add(float64(counts[i]), append(object, "operation", operation)...)
		}
	}
}

func (e *exposition) process() {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(memory)
	e.family("go_goroutines", "gauge", "Goroutines that exist.").add(float64(runtime.NumGoroutine()))
	e.family("go_memstats_sys_bytes", "gauge", "Memory that Go has taken from the system, without DuckDB's.").add(float64(memory[0].Value.Uint64()))
}

// requestCounts counts requests by their routes' patterns, which name nothing of the project.
type requestCounts struct {
	mu    sync.Mutex
	count map[requestKey]int64
	spent map[requestKey]time.Duration
}

type requestKey struct {
	pattern string
	status  int
}

func (c *requestCounts) add(pattern string, status int, took time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count == nil {
		c.count, c.spent = map[requestKey]int64{}, map[requestKey]time.Duration{}
	}
	c.count[requestKey{pattern, status}]++
	c.spent[requestKey{pattern, status}] += took
}

func (c *requestCounts) expose(e *exposition) {
	count := e.family("weir_http_requests_total", "counter", "Requests answered.")
	spent := e.family("weir_http_request_seconds_total", "counter", "Time spent answering requests.")
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range slices.SortedFunc(maps.Keys(c.count), func(a, b requestKey) int {
		return cmp.Or(cmp.Compare(a.pattern, b.pattern), cmp.Compare(a.status, b.status))
	}) {
		labels := []string{"route", a.pattern, "code", strconv.Itoa(a.status)}
		count.add(float64(c.count[a]), labels...)
		spent.add(c.spent[a].Seconds(), labels...)
	}
}
