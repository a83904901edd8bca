package sqldb

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/stall"
)

// A log's anchor is its only entry in batch 0, and is written last. Its note is a digest of the triggers' definitions and of their
// state at that time, followed by a random text that identifies this installation. Emptying the log removes the anchor.

func installDigest(plan Plan, parts []Part) string {
	states := make([]string, len(parts))
	for i, part := range parts {
		states[i] = part.Name + " " + part.State
	}
	slices.Sort(states)
	return digest(plan.Create, states)
}

func (b *batched) plan(ctx context.Context, tables []connector.Table) ([]Plan, error) {
	logs := make([]connector.Ref, len(tables))
	for i, table := range tables {
		logs[i] = b.log(table.Ref)
	}
	if len(tables) == 0 {
		return nil, nil
	}
	return b.Plan(ctx, b.host, tables, logs)
}

func (b *batched) Inspect(ctx context.Context, tables []connector.Table) (state CaptureState, err error) {
	in, err := b.inventory(ctx)
	if err != nil {
		return state, err
	}
	state.Watched = slices.Sorted(maps.Keys(in.byLog))
	if state.Since, _, err = markRange(ctx, b.host, in.marks); err != nil {
		return state, err
	}
	plans, err := b.plan(ctx, tables)
	if err != nil {
		return state, err
	}
	anchors, err := b.anchors(ctx, in, tables)
	for i, table := range tables {
		name := b.Name(table.Ref)
		w := triggerState(plans[i], in.byLog[name], anchors[name])
		if state.Since == 0 {
			w.Fingerprint = ""
		}
		state.Tables = append(state.Tables, w)
	}
	return state, err
}

func (b *batched) anchors(ctx context.Context, in inventory, tables []connector.Table) (map[string]string, error) {
	var names, queries []string
	for _, table := range tables {
		if name := b.Name(table.Ref); in.logs[name] != "" {
			names, queries = append(names, name), append(queries, "min(note) from "+in.logs[name]+" where batch = 0")
		}
	}
	rows, err := queryEach(ctx, b.host, queries)
	anchors := map[string]string{}
	for i, row := range rows {
		anchors[names[i]] = row[0]
	}
	return anchors, err
}

func triggerState(plan Plan, parts []Part, anchor string) TriggerState {
	w := TriggerState{Problem: plan.Problem}
	if strings.HasPrefix(anchor, installDigest(plan, parts)) {
		w.Fingerprint = anchor + " " + plan.Facts
	}
	w.Gap = func(earlier string) string {
		installation, facts, _ := strings.Cut(earlier, " ")
		if plan.Gap != nil && facts != plan.Facts {
			if gap := plan.Gap(facts); gap != "" {
				return gap
			}
		}
		switch {
		case w.Fingerprint != "" && installation == anchor:
			return ""
		case w.Fingerprint != "":
			return TriggersRemade
		case len(parts) <= 1:
			return TriggersGone
		case anchor == "":
			return "its change log was removed or emptied"
		}
		return TriggersChanged
	}
	return w
}

func (b *batched) Alter(ctx context.Context, unwatch []string, tables []connector.Table) error {
	in, err := b.inventory(ctx)
	if err != nil {
		return err
	}
	plans, err := b.plan(ctx, tables)
	if err != nil {
		return err
	}
	if len(tables) > 0 {
		err = b.createMarks(ctx, in, tables[0].Container)
	}
	scripts := &scripts{batched: b}
	defer scripts.close()
	for i := 0; i < len(unwatch) && err == nil; i++ {
		err = scripts.run(ctx, "a table that has left the flow", drops(in.byLog[unwatch[i]]))
	}
	for i := 0; i < len(tables) && err == nil; i++ {
		ref := tables[i].Ref
		script := slices.Concat(drops(in.byLog[b.Name(ref)]), []string{plans[i].Lock}, plans[i].Create)
		err = fault.At(ref.String(), scripts.run(ctx, ref.String(), script))
	}
	scripts.close()
	if err != nil || len(tables) == 0 {
		return err
	}
	return b.anchor(ctx, tables, plans)
}

func (b *batched) createMarks(ctx context.Context, in inventory, container string) error {
	if since, _, err := markRange(ctx, b.host, in.marks); err != nil || since != 0 {
		return err
	}
	home, script := b.Home(container, b.name)
	if in.marks != "" {
		script = append(script, "drop table "+in.marks)
	}
	marks := b.quoted(connector.Ref{Container: home, Name: b.name})
	script = append(script, "create table "+marks+" (mark bigint not null primary key)",
		"insert into "+marks+" values (0)", fmt.Sprintf("insert into %s values (%d)", marks, nextPosition(0)))
	return b.connected(ctx, func(s Session) error { return s.Write(ctx, func() error { return Run(ctx, s, script...) }) })
}

func (b *batched) anchor(ctx context.Context, tables []connector.Table, plans []Plan) error {
	in, err := b.inventory(ctx)
	if err != nil {
		return err
	}
	return b.connected(ctx, func(s Session) (err error) {
		for i := 0; i < len(tables) && err == nil; i++ {
			ref := tables[i].Ref
			columns, values := "batch, note", fmt.Sprintf("0, '%s'", installDigest(plans[i], in.byLog[b.Name(ref)])+rand.Text()[:10])
			if b.tallies() {
				rows, err := b.untallied(ctx, s, ref)
				if err != nil {
					return err
				}
				columns, values = columns+", tally", fmt.Sprint(values, ", ", rows)
			}
			err = Run(ctx, s, fmt.Sprintf("insert into %s (%s) values (%s)", b.quoted(b.log(ref)), columns, values))
		}
		return err
	})
}

func (b *batched) Remove(ctx context.Context) error {
	in, err := b.inventory(ctx)
	if err != nil {
		return err
	}
	scripts := &scripts{batched: b}
	defer scripts.close()
	for _, parts := range in.byLog {
		if err := scripts.run(ctx, "a table of the flow", drops(parts)); err != nil {
			return err
		}
	}
	return scripts.run(ctx, "the change log", drops(in.own))
}

func drops(parts []Part) (script []string) {
	for _, part := range parts {
		script = append(script, part.Drop)
	}
	return script
}

// scripts runs DDL on one session.
type scripts struct {
	*batched
	session Session
}

// run waits for the transactions that use a table. While DDL waits for a lock, the application
// queues behind it. So each attempt has a short lock timeout, and a pause follows it.
func (s *scripts) run(ctx context.Context, subject string, script []string) (err error) {
	const retryDelay = time.Second
	for told := false; ; told = true {
		if s.session == nil {
			if s.session, err = s.host.Connect(ctx); err != nil {
				return err
			}
		}
		done := 0
		err := s.session.Write(ctx, func() error {
			err := Run(ctx, s.session, s.traits.LockTimeout)
			for err == nil && done < len(script) {
				if err = Run(ctx, s.session, script[done]); err == nil {
					done++
				}
			}
			return err
		})
		if err == nil || !s.traits.IsLockTimeout(err) {
			return err
		}
		s.close()
		if !s.traits.UndoesDDL {
			script = script[done:]
		}
		if !told {
			defer stall.Announce(ctx, "transactions that are open on "+subject+" to end")()
		}
		if err := connector.Sleep(ctx, retryDelay); err != nil {
			return err
		}
	}
}

func (s *scripts) close() {
	if s.session != nil {
		s.session.Close()
		s.session = nil
	}
}
