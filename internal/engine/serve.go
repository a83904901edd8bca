package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/ident"
)

// tidyEvery is how often a server purges old rows and runs, and tries again to release captures.
const tidyEvery = 5 * time.Minute

// Serve runs schedules and continuous flows as they are deployed, until the
// first stage of stopping begins. Then it ends every run, its clients' too.
// It calls open once it is ready for callers on the network.
func (e *Engine) Serve(ctx context.Context, watch api.Watch, open func() error) error {
	ctx, done := follow(ctx, watch)
	defer done()
	var services sync.WaitGroup
	// Clients are being answered already, so the way out is the same after a start that failed.
	e.keepers.open(ctx)
	defer func() {
		e.claims.close()
		services.Wait()
		e.keepers.close()
		for _, j := range e.claims.all() {
			<-j.done
		}
	}()
	p, err := e.current()
	if err != nil {
		return err
	}
	if _, err := e.store(ctx, p); err != nil {
		return err
	}
	if deployed, _ := e.deployed(); deployed == nil {
		notify(ctx, "nothing is deployed yet; run `weir deploy`")
	}
	if err := open(); err != nil {
		return err
	}
	e.keepAll(p)
	notify(ctx, "serving %s", e.folder.DataDir)

	alive, end := api.UntilDrain(ctx)
	defer end()
	services.Go(func() { e.schedule(ctx) })
	services.Go(func() { e.watchAlerts(alive) })
	services.Go(func() { e.tidy(alive) })
	services.Go(func() { e.takePulses(alive) })
	<-alive.Done()
	notify(ctx, "stopping")
	return nil
}

func (e *Engine) tidy(ctx context.Context) {
	for {
		if err := e.tidyOnce(ctx); err != nil && ctx.Err() == nil {
			notify(ctx, "tidying up: %v", err)
		}
		select {
		case <-time.After(tidyEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) tidyOnce(ctx context.Context) error {
	if err := e.journal.PruneAudit(time.Now().Add(-access.KeepAudit)); err != nil {
		return err
	}
	p, err := e.deployed()
	if p == nil {
		return err
	}
	s, err := e.store(ctx, p)
	if err != nil {
		return err
	}
	_, err = e.releaseLeft(ctx, func(ident.Name) bool { return true })
	return errors.Join(err, s.Maintain(ctx), e.prune(p))
}
