package monitor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"weir/internal/api"
	"weir/internal/data/ident"
)

const (
	sampleEvery = time.Second
	// keptSamples makes a quarter of an hour.
	keptSamples = 900
)

// throughputs holds the recent measurements of replication flows. They are for charts, and end with the process.
type throughputs struct {
	mu    sync.Mutex
	flows map[ident.Name]*throughput
}

type throughput struct {
	samples []api.Beat
	// run, read and at are what the next sample is measured from.
	run, read int64
	at        time.Time
}

// SampleThroughput measures the running flows until ctx ends.
func (m *Monitor) SampleThroughput(ctx context.Context) {
	tick := time.NewTicker(sampleEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		for _, run := range m.runs.Replications() {
			// A deploy may have changed the flow's objects since its run began.
			s, err := m.workspace.AsDeployed(run.Object())
			if err != nil {
				continue
			}
			asOf := m.workspace.FreshAsOf(ctx, s)
			if asOf != nil {
				m.throughputs.add(run, *asOf, time.Now().UTC().Truncate(time.Millisecond))
				m.ObjectChanged(run.Object()) // Its lag has changed, also if nothing else has.
			}
		}
	}
}

func (ps *throughputs) add(run api.Run, asOf, at time.Time) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.flows == nil {
		ps.flows = map[ident.Name]*throughput{}
	}
	maps.DeleteFunc(ps.flows, func(_ ident.Name, p *throughput) bool { return at.Sub(p.at) > keptSamples*sampleEvery })
	p := ps.flows[run.Object().Key()]
	if p == nil {
		p = new(throughput)
		ps.flows[run.Object().Key()] = p
	}
	if p.run != run.ID {
		p.run, p.read, p.at = run.ID, 0, run.StartedAt
	}
	// Rows that were read again after an outage count once.
	sample := api.Beat{Time: at, RowsPerSecond: float64(max(run.Rows.Read-p.read, 0)) / max(at.Sub(p.at), sampleEvery/10).Seconds()}
	_, sample.LagMS = api.Lag(asOf, at)
	p.samples, p.read, p.at = append(p.samples[max(len(p.samples)+1-keptSamples, 0):], sample), run.Rows.Read, at
}

// Pulse implements api.Overview.
func (m *Monitor) Pulse(_ context.Context, r api.PulseRequest) ([]api.Beat, error) {
	s, err := m.workspace.FindAnywhere(r.Name)
	if err != nil {
		return nil, err
	}
	m.throughputs.mu.Lock()
	defer m.throughputs.mu.Unlock()
	if p := m.throughputs.flows[s.Name().Key()]; p != nil {
		return slices.Clone(p.samples), nil
	}
	return []api.Beat{}, nil
}
