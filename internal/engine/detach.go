package engine

import (
	"context"
	"net/http"

	"weir/internal/api"
	"weir/internal/fault"
)

// launch hands a run to the server, and returns it as soon as it has begun.
func (e *Engine) launch(ctx context.Context, s subject, o order) (api.Run, error) {
	if j := e.claims.job(s.name()); j != nil && !j.stay && !o.simulate {
		return api.Run{}, stillRunning(s, j.id)
	}
	began, failed := make(chan int64, 1), make(chan error, 1)
	o.detach, o.began = false, func(id int64) { began <- id }
	taken := e.keepers.run(func(server context.Context) {
		if _, err := e.run(server, s, o); err != nil {
			failed <- err
		}
	})
	if !taken {
		return api.Run{}, fault.Invalidf("only a server can go on with a run after the command has ended").Fix("start `weir serve`, or leave out --detach")
	}
	select {
	case id := <-began:
		return e.runByID(ctx, id)
	case err := <-failed:
		return api.Run{}, err
	case <-ctx.Done():
		return api.Run{}, ctx.Err()
	}
}

// run starts work under the server's context, and reports whether there is a server.
func (k *keepers) run(work func(context.Context)) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if ctx := k.ctx; ctx != nil {
		k.running.Go(func() { work(ctx) })
	}
	return k.ctx != nil
}

func stillRunning(s subject, run int64) error {
	return api.Refuse(http.StatusConflict, fault.New("%s is running", s.name()).Fix("wait for run %d, or end it with `weir cancel`", run))
}
