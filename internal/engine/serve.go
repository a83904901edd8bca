package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/engine/feed"
)

// maintainEvery is how often a server purges old rows and runs, and tries again to release captures.
const maintainEvery = 5 * time.Minute

// Serve runs schedules and continuous flows as they are deployed, until the
// first stage of stopping begins. Then it ends every run, its clients' too.
// It calls open once it is ready for callers on the network.
func (e *Engine) Serve(ctx context.Context, watch api.Watch, open func() error) error {
	ctx, done := feed.Follow(ctx, watch)
	defer done()
	var services sync.WaitGroup
	// Clients are being answered already, so a failed start needs the same shutdown.
	e.runner.Open(ctx)
	defer func() {
		e.runner.StopAll()
		services.Wait()
		e.runner.Wait()
	}()
	p, err := e.workspace.Current()
	if err != nil {
		return err
	}
	if _, err := e.workspace.Store(ctx, p); err != nil {
		return err
	}
	if err := open(); err != nil {
		return err
	}
	if deployed, _ := e.workspace.Deployed(); deployed == nil {
		feed.Notify(ctx, "nothing is deployed yet; run `weir deploy`")
	}
	if err := e.runner.StartContinuous(ctx); err != nil {
		return err
	}
	feed.Notify(ctx, "serving %s", e.workspace.Folder.DataDir)

	alive, end := api.UntilDrain(ctx)
	defer end()
	services.Go(func() { e.Scheduler.RunDue(ctx) })
	services.Go(func() { e.refresher.Run(alive) })
	services.Go(func() { e.tracker.Watch(alive) })
	services.Go(func() { e.Monitor.WatchAlerts(alive) })
	services.Go(func() { e.maintain(alive) })
	services.Go(func() { e.Monitor.SampleThroughput(alive) })
	<-alive.Done()
	feed.Notify(ctx, "stopping")
	return nil
}

func (e *Engine) maintain(ctx context.Context) {
	for {
		if err := e.maintainOnce(ctx); err != nil && ctx.Err() == nil {
			feed.Notify(ctx, "tidying up: %v", err)
		}
		select {
		case <-time.After(maintainEvery):
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) maintainOnce(ctx context.Context) error {
	if err := e.workspace.Journal.PruneAudit(time.Now().Add(-access.KeepAudit)); err != nil {
		return err
	}
	p, err := e.workspace.Deployed()
	if p == nil {
		return err
	}
	s, err := e.workspace.Store(ctx, p)
	if err != nil {
		return err
	}
	_, err = e.Deployer.ReleaseRemoved(ctx, func(ident.Name) bool { return true })
	return errors.Join(err, s.Maintain(ctx), e.runner.Prune(p))
}
