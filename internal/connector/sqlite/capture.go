package sqlite

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// recorder is one flow's log and triggers. With one writer at a time, the order of the log is that of the commits.
type recorder struct {
	source *source
	log    changeLog
}

func (s *source) Capture(config connector.CaptureConfig) connector.Capture {
	return sqldb.Capture(&recorder{s, changeLog(sqldb.OwnPrefix + config.ID)})
}

func (r *recorder) Name(ref connector.Ref) string { return fold(ref.Name) }

func (r *recorder) Inspect(ctx context.Context, tables []connector.Table) (state sqldb.CaptureState, err error) {
	const mayWrite = 2
	for _, path := range []string{r.source.Path, filepath.Dir(r.source.Path)} {
		if err := syscall.Access(path, mayWrite); err != nil && !errors.Is(err, syscall.ENOENT) {
			return state, fault.New("triggers need to write %s: %w", path, err).Fix("allow it, or %s", sqldb.UseCompare)
		}
	}
	err = r.source.read(ctx, func(c *conn) error {
		in, err := r.log.inspect(ctx, c)
		if err != nil {
			return err
		}
		state.Watched = slices.Collect(maps.Keys(in.byTable))
		for _, table := range tables {
			w, err := in.scriptFor(ctx, table)
			if err != nil {
				return err
			}
			state.Tables = append(state.Tables, sqldb.TriggerState{Problem: w.problem(table), Fingerprint: in.fingerprint(w), Gap: func(string) string { return in.gap(w) }})
		}
		state.Since, _, err = r.log.ends(ctx, c)
		return err
	})
	return state, err
}

func (r *recorder) Alter(ctx context.Context, unwatch []string, tables []connector.Table) error {
	width := 0
	for _, table := range tables {
		width = max(width, len(table.Key))
	}
	return r.write(ctx, func(in *installed) error {
		err := r.log.create(ctx, in.conn, width)
		for i := 0; i < len(unwatch) && err == nil; i++ {
			err = in.uninstall(ctx, unwatch[i])
		}
		for i := 0; i < len(tables) && err == nil; i++ {
			err = in.install(ctx, tables[i])
		}
		return err
	})
}

func (r *recorder) Remove(ctx context.Context) error {
	return r.write(ctx, func(in *installed) error {
		for table := range in.byTable {
			if err := in.uninstall(ctx, table); err != nil {
				return err
			}
		}
		return in.exec(ctx, "drop table if exists "+r.log.table())
	})
}

func (r *recorder) write(ctx context.Context, work func(*installed) error) error {
	c, err := r.source.connect(ctx, readWrite)
	if err != nil {
		return err
	}
	defer c.close()
	return c.write(ctx, func() error {
		in, err := r.log.inspect(ctx, c)
		if err != nil {
			return err
		}
		return work(in)
	})
}

func (r *recorder) Snapshot(ctx context.Context) (connector.Snapshot, change.Position, error) {
	snap, err := r.source.snapshot(ctx)
	if err != nil {
		return nil, 0, err
	}
	var head change.Position
	err = snap.With(ctx, func(c *conn) (err error) {
		_, head, err = r.log.ends(ctx, c)
		return err
	})
	if err != nil {
		return nil, 0, errors.Join(err, snap.Close())
	}
	return snap, head, nil
}

func (r *recorder) ends(ctx context.Context) (first, last change.Position, err error) {
	err = r.source.read(ctx, func(c *conn) (err error) {
		first, last, err = r.log.ends(ctx, c)
		return err
	})
	return first, last, err
}

func (r *recorder) Head(ctx context.Context) (change.Position, error) {
	_, head, err := r.ends(ctx)
	return head, err
}

func (r *recorder) Backlog(ctx context.Context) (connector.Backlog, error) {
	first, last, err := r.ends(ctx)
	return sqldb.Backlog(seq(last) - seq(first)), err
}
