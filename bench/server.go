package main

import (
	"bufio"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	_ "github.com/mattn/go-sqlite3"

	"weir/internal/api"
)

// served is a `weir serve` of the benchmark's project.
type served struct {
	url, owner string
	cmd        *exec.Cmd
}

func (s *served) stop() error {
	return errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
}

// kill fails if the server has ended by itself.
func (s *served) kill() error {
	err := errors.Join(s.cmd.Process.Kill(), s.cmd.Wait())
	if status, _ := s.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGKILL {
		return nil
	}
	return errors.Join(errors.New("the server ended by itself"), err)
}

func (b *bench) serveAPI(ctx context.Context) (*served, error) {
	cmd := b.weir(ctx, "serve", "--listen", "127.0.0.1:0")
	log, err := cmd.StderrPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if url, token, ok := strings.Cut(lines.Text(), "/?token="); ok {
			go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the server
			return &served{url[strings.Index(url, "http"):], token, cmd}, nil
		}
	}
	return nil, errors.Join(errors.New("the server did not start"), cmd.Wait())
}

func (s *served) open(ctx context.Context, verb, path, token, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, verb, s.url+api.Prefix+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s: %s", path, response.Status), response.Body.Close())
	}
	return response.Body, nil
}

// list returns the median time for a list of so many items.
func (s *served) list(ctx context.Context, times int, path, token string, items int) (time.Duration, error) {
	took := make([]time.Duration, times)
	for i := range took {
		began := time.Now()
		body, err := s.open(ctx, http.MethodGet, path, token, "")
		if err != nil {
			return 0, err
		}
		text, err := io.ReadAll(body)
		took[i] = time.Since(began)
		var got []json.RawMessage
		if err = errors.Join(err, body.Close(), json.Unmarshal(text, &got)); err != nil || len(got) != items {
			return 0, errors.Join(err, fmt.Errorf("%s has %d items, not %d", path, len(got), items))
		}
	}
	slices.Sort(took)
	return took[times/2], nil
}

// history adds runs to the journal as copies of its first. The oldest 100 are failures in the space OLD.
func (b *bench) history(ctx context.Context, runs int) error {
	db, err := sql.Open("sqlite3", b.path(".weir/default/"+journalFile))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `with recursive
		n(i) as (select max(id) from runs union all select i + 1 from n where i < ?),
		made as (select iif(i <= 100, 'OLD', 'main') as space, iif(i <= 100, 'SP', 'SP_' || (i % 200)) as name, iif(i <= 100, 'failed', 'completed') as status from n)
		insert into runs (object, status, started, open, run)
		select lower(made.space || '.' || name), made.status, started, false, json_set(run, '$.space', made.space, '$.name', name, '$.status', made.status)
		from made, runs where runs.id = 1`, runs)
	return errors.Join(err, db.Close())
}

// runList times pages of runs in a journal of a million, beside the same in one of a thousand.
func runList(ctx context.Context, b *bench) error {
	err := b.project("procedures: {SP_0: {sql: select 1}}\n---\nspace: OLD\nprocedures: {SP: {sql: select 1}}")
	err = errors.Join(err, b.do(ctx, "run", "SP_0"), b.do(ctx, "user", "add", "al"), b.do(ctx, "grant", "viewer", "OLD", "al"))
	viewer, failure := output(b.weir(ctx, "token", "create", "al"))
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	pages := []struct{ what, query, token string }{
		{"the newest", "", ""}, {"the oldest", "?before=200", ""}, {"of one object", "?name=OLD.SP", ""}, {"of a rare status", "?status=failed", ""},
		{"for a viewer of a quiet space", "", strings.TrimSpace(viewer)}, {"of a status, for that viewer", "?status=failed", strings.TrimSpace(viewer)},
	}
	var took [2][]time.Duration
	for i, runs := range []int{1000, max(1000, b.scaled(1_000_000))} {
		if err := b.history(ctx, runs); err != nil {
			return err
		}
		s, err := b.serveAPI(ctx)
		if err != nil {
			return err
		}
		for _, page := range pages {
			median, failure := s.list(ctx, 40*b.runs, "/runs"+page.query, cmp.Or(page.token, s.owner), 50)
			took[i], err = append(took[i], median), errors.Join(err, failure)
		}
		if err = errors.Join(err, s.stop()); err != nil {
			return err
		}
	}
	for i, page := range pages {
		fmt.Printf("50 runs, %s: %.2f ms; ", page.what, took[1][i].Seconds()*1000)
		atMost("over that among 1,000", took[1][i].Seconds()/took[0][i].Seconds(), 2)
	}
	return nil
}

// monitor times the list of objects, and the event for a run's end, with 2,000 objects and 100,000 runs.
func monitor(ctx context.Context, b *bench) error {
	objects := b.scaled(2000)
	var yaml strings.Builder
	for i := range objects {
		fmt.Fprintf(&yaml, "  SP_%d: {sql: select %[1]d}\n", i)
	}
	if err := errors.Join(b.project("procedures:\n"+yaml.String()), b.do(ctx, "run", "SP_0"), b.history(ctx, b.scaled(100_000))); err != nil {
		return err
	}
	s, err := b.serveAPI(ctx)
	if err != nil {
		return err
	}
	listed, err := s.list(ctx, b.runs, "/objects", s.owner, objects)
	fmt.Printf("all objects: %.0f ms\n", listed.Seconds()*1000)
	if err == nil {
		err = s.timeEvents(ctx, 4*b.runs)
	}
	return errors.Join(err, s.stop())
}

func (s *served) timeEvents(ctx context.Context, times int) error {
	stream, err := s.open(ctx, http.MethodGet, "/events", s.owner, "")
	if err != nil {
		return err
	}
	defer stream.Close()
	lines, slowest := bufio.NewScanner(stream), time.Duration(0)
	lines.Scan()
	for range times {
		started, err := s.open(ctx, http.MethodPost, "/runs", s.owner, `{"name": "SP_0", "detach": true}`)
		if err != nil {
			return err
		}
		started.Close()
		var event api.Event
		for event.Status == nil || event.Status.Status != api.Completed {
			if !lines.Scan() {
				return errors.Join(errors.New("the events ended"), lines.Err())
			}
			event = api.Event{}
			_ = json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &event) // not every line is an event
		}
		slowest = max(slowest, time.Since(*event.Status.LastRun.EndedAt))
	}
	atMost("seconds from a run's end to its object's new status at a listener, at worst", slowest.Seconds(), 1)
	return nil
}
