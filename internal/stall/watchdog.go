package stall

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Session is the server's side of a connection.
type Session struct {
	// Probe asks the server what the session is doing. Without it, all silence counts as death.
	Probe func(context.Context) Finding
	// End, unless nil, ends the session of a connection that was cut, since that may hold locks. It reports whether it is done, and is otherwise retried.
	End func(context.Context) bool
	// Longest, unless 0, ends a silence whatever the probe finds.
	Longest time.Duration
}

// endTries is enough for a quarter of an hour.
const endTries = 180

// Watchdog watches one connection, or one request. It counts only the time in which weir
// is blocked on the server, so neither an idle connection nor a slow reader is ever silent.
type Watchdog struct {
	server string
	// progress counts signs of life, and readers and writers count the blocked calls. A read or a write touches nothing else.
	progress         atomic.Uint64
	readers, writers atomic.Int32
	sending          atomic.Bool

	mu         sync.Mutex
	waitList   *waitList
	timeout    time.Duration
	session    Session
	heartbeats bool
	// guarded holds the function that cuts each watched socket or request. The timer runs while there is any.
	guarded map[any]func(error)
	timer   *time.Timer
	// seen is the value of progress at the last tick.
	seen    uint64
	silence silence
	since   time.Time
	// stopProbe is set while a probe is under way.
	stopProbe context.CancelFunc
	cause     atomic.Pointer[net.OpError]
}

// NewWatchdog returns one for a server, such as "PostgreSQL at db:5432", that serves the work of ctx.
func NewWatchdog(ctx context.Context, server string) *Watchdog {
	return &Watchdog{server: server, waitList: waitListOf(ctx), timeout: timeoutOf(ctx), guarded: map[any]func(error){}}
}

// ReportTo sends the reports of waits to the listener of ctx, whose work has borrowed the connection.
func (w *Watchdog) ReportTo(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endSilence()
	w.waitList = waitListOf(ctx)
}

// Attach gives the watchdog the session, once the server has said which it is.
func (w *Watchdog) Attach(session Session) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.session = session
}

// ExpectHeartbeats says that from now on the server speaks regularly, unless it is very busy.
func (w *Watchdog) ExpectHeartbeats() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heartbeats = true
}

// Sending says whether weir has yet to send the rest of a request. Then no answer is due, though a driver may be reading in case one comes.
func (w *Watchdog) Sending(sending bool) { w.sending.Store(sending) }

// Done reports whether all that it watched is closed.
func (w *Watchdog) Done() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.guarded) == 0
}

// guard watches something until it is released.
func (w *Watchdog) guard(cut func(cause error)) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := &cut
	w.guarded[key] = cut
	if w.timer == nil {
		w.timer = time.AfterFunc(w.timeout/ticksToCut, w.tick)
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.guarded, key)
		if len(w.guarded) == 0 {
			w.endSilence()
		}
	}
}

// read runs a call that blocks until the server sends something.
func (w *Watchdog) read(call func()) {
	w.progress.Add(1)
	w.readers.Add(1)
	call()
	w.readers.Add(-1)
}

// explain replaces the error of a call that was cut short by the watchdog.
func (w *Watchdog) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := w.cause.Load(); cause != nil {
		return cause
	}
	return err
}

func (w *Watchdog) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.guarded) == 0 {
		w.timer = nil
		return
	}
	w.timer.Reset(w.timeout / ticksToCut)
	blocked := w.writers.Load() > 0 || w.readers.Load() > 0 && !w.sending.Load()
	progress := w.progress.Load()
	if !blocked || progress != w.seen {
		w.seen = progress
		w.endSilence()
		return
	}
	w.silence.lengthen()
	if w.silence.dead() || w.session.Longest > 0 && w.silentFor() >= w.session.Longest {
		w.cut()
		return
	}
	if w.silence.probeIsDue() && w.session.Probe != nil && w.stopProbe == nil {
		w.startProbe()
	}
	if w.silence.worthReporting() {
		w.waitList.set(w, Wait{w.silence.describe(w.server), w.since})
	}
}

func (w *Watchdog) silentFor() time.Duration {
	return w.timeout * time.Duration(w.silence.ticks) / ticksToCut
}

func (w *Watchdog) endSilence() {
	if w.stopProbe != nil {
		w.stopProbe()
		w.stopProbe = nil
	}
	if w.silence.ticks > 0 {
		w.waitList.set(w, Wait{})
	}
	w.silence, w.since = silence{}, time.Now()
}

// startProbe sets no deadline: a probe ends with the silence, and so at the latest with the cut.
func (w *Watchdog) startProbe() {
	ctx, stop := context.WithCancel(WithTimeout(context.Background(), w.timeout))
	w.stopProbe = stop
	probe := w.session.Probe
	go func() {
		defer stop()
		finding := probe(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		if ctx.Err() == nil {
			w.stopProbe = nil
			w.silence.recordProbe(finding, w.heartbeats)
		}
	}()
}

// cut closes the connection with a network error, which all drivers and connectors treat as an outage.
func (w *Watchdog) cut() {
	reason := fmt.Errorf("%s was silent for %s", w.server, w.silentFor().Round(time.Second))
	if detail := w.silence.finding.Detail; detail != "" {
		reason = fmt.Errorf("%w (%s)", reason, detail)
	}
	cause := &net.OpError{Op: "timeout", Err: reason}
	w.cause.Store(cause)
	w.endSilence()
	w.waitList.note("gave up a connection: " + reason.Error())
	for _, cut := range w.guarded {
		go cut(cause)
	}
	clear(w.guarded)
	if w.session.End != nil {
		go end(w.session, w.timeout)
	}
}

// end keeps trying, since the outage that killed the connection may last.
func end(session Session, timeout time.Duration) {
	for range endTries {
		ctx, cancel := context.WithTimeout(WithTimeout(context.Background(), timeout), timeout)
		done := session.End(ctx)
		cancel()
		if done {
			return
		}
		time.Sleep(timeout / ticksToCut * ticksToProbe)
	}
}
