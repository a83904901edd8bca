package stall

import (
	"context"
	"time"
)

// Timeout is how long a connection that weir waits on may give no sign of life.
const Timeout = 30 * time.Second

// A watchdog counts its ticks and not the elapsed time, so that a pause of weir itself does not count against a server.
const (
	ticksToProbe  = 5
	ticksToReport = 10
	ticksToCut    = 30
)

type timeoutKey struct{}

// WithTimeout returns a context in which all of this package's times are scaled to another Timeout, as tests want.
func WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

func timeoutOf(ctx context.Context) time.Duration {
	if timeout, ok := ctx.Value(timeoutKey{}).(time.Duration); ok {
		return timeout
	}
	return Timeout
}

// ProbeContext returns a context for a question that a healthy server answers at once.
func ProbeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, timeoutOf(ctx)/3)
}

// State is what a probe has found out about a silent connection.
type State int

const (
	// Unreachable is a server that does not answer the probe either.
	Unreachable State = iota
	// Idle is a session that is gone, or waits for weir while weir waits for it.
	Idle
	// Unknown is a server that is alive, and does not say what the session does.
	Unknown
	// Working is a session that is at work.
	Working
	// Blocked is a session that waits for someone else.
	Blocked
)

// Finding is a probe's result.
type Finding struct {
	State State
	// Detail follows the server's name and a colon. It should stay the same while the wait does, since each new one is logged.
	Detail string
}

// silence is an unbroken wait for a server.
type silence struct {
	// ticks is its length, and unexplained how much of that follows the last sign of life.
	ticks, unexplained int
	finding            Finding
}

// recordProbe records a probe's result. A server that should send heartbeats has to show that it is working.
func (s *silence) recordProbe(finding Finding, heartbeats bool) {
	s.finding = finding
	if finding.State == Working || finding.State == Blocked || finding.State == Unknown && !heartbeats {
		s.unexplained = 0
	}
}

func (s *silence) lengthen() {
	s.ticks++
	s.unexplained++
}

func (s *silence) probeIsDue() bool { return s.ticks%ticksToProbe == 0 }

func (s *silence) dead() bool { return s.unexplained >= ticksToCut }

// worthReporting leaves out the ordinary statement that takes a few seconds.
func (s *silence) worthReporting() bool {
	return s.finding.State == Blocked || s.ticks >= ticksToReport
}

func (s *silence) describe(server string) string {
	if s.finding.Detail == "" {
		return "an answer from " + server
	}
	return server + ": " + s.finding.Detail
}
