package pgwire

import (
	"context"
	"slices"
	"sync"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/serve/spool"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
)

var errResultTypeChanged = refuse(notSupported, "cached plan must not change result type", "")

// result is a statement that runs in its own goroutine. A nil one has ended.
type result struct {
	spool  *spool.Spool
	cancel context.CancelFunc
	// grants are those with which it was started.
	grants []api.Grant
	// begun is closed when columns is set, or at the end if there are none.
	begun   chan struct{}
	columns []change.Column
	// ended is closed when written and err are set.
	ended   chan struct{}
	written int64
	err     error
}

func (s *session) startResult(t *task, p *portal) *result {
	ctx, cancel := context.WithCancel(s.ctx)
	r := &result{spool: spool.New(s.server.budget), cancel: cancel, grants: t.call.Caller.Grants, begun: make(chan struct{}), ended: make(chan struct{})}
	begin, described, zone := sync.OnceFunc(func() { close(r.begun) }), p.described, s.settings.location()
	go func() {
		defer func() { cancel(); r.spool.Finish(); close(r.ended); begin() }()
		defer s.server.recoverPanic(&r.err)
		r.err = t.do(ctx, func(ctx context.Context, tx *query.Session) (err error) {
			r.written, err = tx.Do(ctx, t.Statement, func(columns []change.Column, rows *duck.Rows) error {
				if described != nil && !slices.EqualFunc(columns, described, func(a, b change.Column) bool { return typeOf(a.Type).OID == typeOf(b.Type).OID }) {
					return errResultTypeChanged
				}
				r.columns = columns
				begin()
				return r.fill(ctx, t, rows, encoders(columns, p.formats, zone))
			})
			return err
		})
	}()
	return r
}

func (r *result) fill(ctx context.Context, t *task, rows *duck.Rows, encode rowEncoder) error {
	var total int64
	for batch := change.NewBatch(change.Carriers(r.columns)); rows.NextBatch(batch); {
		total += int64(batch.Len())
		if err := t.guard.Limits.CheckRows(total); err != nil {
			return &stateError{err, limitExceeded}
		}
		for row := 0; row < batch.Len(); {
			c := spool.NewChunk()
			for ; row < batch.Len() && len(c.Data) < spool.ChunkBytes; row++ {
				c.Data, c.Rows = encode.append(c.Data, batch, row), c.Rows+1
			}
			if err := r.spool.Put(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *result) wait(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.ended:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stop ends the work, and returns when it has.
func (r *result) stop() {
	if r != nil {
		r.cancel()
		<-r.ended
	}
}
