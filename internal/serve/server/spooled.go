package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"weir/internal/api"
	"weir/internal/serve/spool"
)

// spooled is frames for a query's rows. Those that the caller has yet to read wait in a spool,
// since a query that waited would keep an open table, or a connection to a source, from the flows.
type spooled struct {
	frames
	spool *spool.Spool
	// sending ends when no more rows are to go out, and sent is closed once none is on its way.
	sending context.Context
	stop    context.CancelCauseFunc
	sent    chan struct{}
}

func newSpooled(ctx context.Context, w http.ResponseWriter, budget spool.Budget) *spooled {
	s := &spooled{frames: frames{stream{w: w, mediaType: api.FrameType}}, spool: spool.New(budget), sent: make(chan struct{})}
	s.sending, s.stop = context.WithCancelCause(ctx)
	return s
}

func (s *spooled) begin() error {
	err := s.frames.begin()
	go s.drain()
	return err
}

func (s *spooled) drain() {
	defer close(s.sent)
	for {
		chunk, err := s.spool.Take(s.sending, nil)
		if errors.Is(err, io.EOF) {
			return
		} else if err == nil {
			err = s.writeRaw(chunk.Data)
		}
		chunk.Recycle()
		if err != nil {
			s.stop(err)
			return
		}
	}
}

func (s *spooled) send(item any) error {
	text, err := json.Marshal(item)
	if err != nil || s.sending.Err() != nil {
		return errors.Join(err, context.Cause(s.sending))
	}
	chunk := spool.NewChunk()
	chunk.Data = fmt.Appendf(chunk.Data, itemFrame, text)
	return s.spool.Put(s.sending, chunk)
}

// await returns when all rows have gone out.
func (s *spooled) await(ctx context.Context) error {
	s.spool.Finish()
	select {
	case <-s.sent:
		return context.Cause(s.sending)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *spooled) end(response any, err error) {
	if err == nil {
		err = s.await(s.sending)
	}
	s.stop(nil)
	if s.begun {
		<-s.sent
	}
	s.spool.Close()
	s.frames.end(response, err)
}
