package sqlite

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
)

// capture is one flow's log and triggers.
type capture struct {
	source *source
	log    changeLog
}

func (s *source) Capture(config connector.CaptureConfig) connector.Capture {
	return &capture{s, changeLog(ownPrefix + config.ID)}
}

func (p *capture) Check(ctx context.Context, tables []connector.Table, stamps []string) ([]connector.Coverage, error) {
	const mayWrite = 2
	for _, path := range []string{p.source.Path, filepath.Dir(p.source.Path)} {
		if err := syscall.Access(path, mayWrite); err != nil && !errors.Is(err, syscall.ENOENT) {
			return nil, fault.New("triggers need to write %s: %w", path, err).Fix("allow it, or use delta: {method: compare}")
		}
	}
	coverage := make([]connector.Coverage, len(tables))
	return coverage, p.source.read(ctx, func(c *conn) error {
		in, err := p.log.inspect(ctx, c)
		if err != nil {
			return err
		}
		since, _, err := p.log.ends(ctx, c)
		if err != nil {
			return err
		}
		for i, table := range tables {
			w, err := in.watch(ctx, table)
			if err != nil {
				return err
			}
			coverage[i] = connector.Coverage{Problem: checkKey(w, tables[:i]), Stamp: in.stamp(w), Since: since}
			switch {
			case i >= len(stamps) || stamps[i] == "":
			case since == 0:
				coverage[i].Gap = "its change log was removed or emptied"
			default:
				coverage[i].Gap = in.gap(w, stamps[i])
			}
		}
		return nil
	})
}

// checkKey also refuses a second key for a table, as its triggers log only one.
func checkKey(w watch, earlier []connector.Table) error {
	for _, other := range earlier {
		if other.Name == w.name && !slices.Equal(other.Key, w.key) {
			return fault.New("%s is in this flow twice, with different keys", w.name).Fix("move one of the two to another flow")
		}
	}
	return w.problem()
}

// setup is what Start has to do.
type setup struct {
	install   []watch
	uninstall []string
	needsLog  bool
}

func (p *capture) Start(ctx context.Context, tables []connector.Table, keep []connector.Ref) error {
	var todo setup
	err := p.source.read(ctx, func(c *conn) (err error) {
		_, todo, err = p.plan(ctx, c, tables, keep)
		return err
	})
	if err != nil || len(todo.install)+len(todo.uninstall) == 0 && !todo.needsLog {
		return err
	}
	return p.write(ctx, func(c *conn) error {
		in, todo, err := p.plan(ctx, c, tables, keep)
		if err != nil {
			return err
		}
		return todo.do(ctx, in)
	})
}

func (p *capture) plan(ctx context.Context, c *conn, tables []connector.Table, keep []connector.Ref) (*installed, setup, error) {
	var todo setup
	in, err := p.log.inspect(ctx, c)
	if err != nil {
		return nil, todo, err
	}
	wanted := map[string]bool{}
	for _, table := range tables {
		w, err := in.watch(ctx, table)
		if err != nil {
			return nil, todo, err
		}
		if !wanted[w.name] && in.stamp(w) == "" {
			todo.install = append(todo.install, w)
		}
		wanted[w.name] = true
	}
	for name := range in.byTable {
		if !wanted[name] && !slices.ContainsFunc(keep, func(r connector.Ref) bool { return strings.EqualFold(r.Name, name) }) {
			todo.uninstall = append(todo.uninstall, name)
		}
	}
	_, head, err := p.log.ends(ctx, c)
	todo.needsLog = head == 0
	return in, todo, err
}

func (w setup) do(ctx context.Context, in *installed) error {
	width := 0
	for _, one := range w.install {
		width = max(width, len(one.key))
	}
	err := in.log.create(ctx, in.conn, width)
	for i := 0; i < len(w.uninstall) && err == nil; i++ {
		err = in.uninstall(ctx, w.uninstall[i])
	}
	for i := 0; i < len(w.install) && err == nil; i++ {
		err = in.install(ctx, w.install[i])
	}
	return err
}

func (p *capture) write(ctx context.Context, work func(*conn) error) error {
	c, err := p.source.connect(ctx, readWrite)
	if err != nil {
		return err
	}
	defer c.close()
	return c.write(ctx, func() error { return work(c) })
}

func (p *capture) Snapshot(ctx context.Context) (connector.Snapshot, change.Position, error) {
	snap, err := p.source.snapshot(ctx)
	if err != nil {
		return nil, 0, err
	}
	_, head, err := p.log.ends(ctx, snap.all[0])
	if err != nil {
		return nil, 0, errors.Join(err, snap.Close())
	}
	return snap, head, nil
}

func (p *capture) ends(ctx context.Context) (first, last change.Position, err error) {
	err = p.source.read(ctx, func(c *conn) (err error) {
		first, last, err = p.log.ends(ctx, c)
		return err
	})
	return first, last, err
}

func (p *capture) Head(ctx context.Context) (change.Position, error) {
	_, head, err := p.ends(ctx)
	return head, err
}

func (p *capture) Backlog(ctx context.Context) (connector.Backlog, error) {
	const typicalEntryBytes = 56
	first, last, err := p.ends(ctx)
	return connector.Backlog{Bytes: (seq(last) - seq(first)) * typicalEntryBytes, Headroom: -1}, err
}

func (p *capture) Remove(ctx context.Context) error {
	return p.write(ctx, func(c *conn) error {
		in, err := p.log.inspect(ctx, c)
		if err != nil {
			return err
		}
		for table := range in.byTable {
			if err := in.uninstall(ctx, table); err != nil {
				return err
			}
		}
		return c.exec(ctx, "drop table if exists "+p.log.table())
	})
}
