package mysql

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// group is the state of the current event group, which is a transaction or a single statement.
type group byte

const (
	between group = iota
	// announced is after a GTID, and before the BEGIN or the one statement that it belongs to.
	announced
	inTransaction
)

// eventDecoder turns the binlog's events into changes.
type eventDecoder struct {
	sink        connector.Sink
	described   change.Position
	subscribers []*subscriber
	askedAt     *atomic.Uint64
	mariaDB     bool

	// at is the end of the current event. No event up to done is sent again.
	at, done change.Position
	group    group
	// transaction is the number of the current transaction.
	transaction int
	tables      map[uint64]*tableMap
	payloads    payloads
	xa          xa
}

func newEventDecoder(request connector.StreamRequest, sink connector.Sink, cascades map[connector.Ref][]cascade, askedAt *atomic.Uint64) *eventDecoder {
	l := &eventDecoder{sink: sink, described: request.Described, askedAt: askedAt}
	for i, subscription := range request.Subscriptions {
		l.subscribers = append(l.subscribers, newSubscriber(l, i, subscription, cascades[subscription.Table.Ref]))
	}
	l.restart()
	return l
}

// restart forgets what depends on the place in the log.
func (l *eventDecoder) restart() {
	l.group, l.tables, l.xa = between, map[uint64]*tableMap{}, xa{prepared: map[string]*branch{}}
	l.transaction++
}

// earliest is the position from which the subscribers need the log.
func (l *eventDecoder) earliest() change.Position {
	position := change.Position(math.MaxUint64)
	for _, s := range l.subscribers {
		if !s.failed {
			position = min(position, max(s.After, l.done))
		}
	}
	return position
}

// eventStop ends the last file of a server that shuts down cleanly.
const eventStop = 3

// harmless are the kinds of event that change no row by themselves.
var harmless = []byte{eventStop, 5, 13, 14, 17, eventHeartbeat, 28, 29, 35, 36, 37, eventHeartbeat2, 160, 161, 163, eventEncryption}

func (l *eventDecoder) handle(e event) error {
	const standalone, preparedXA = 1, 64
	switch _, rows := rowsKindOf(e.kind); {
	case e.kind == eventTableMap:
		return l.mapTable(e)
	case rows:
		return l.rows(e)
	case e.kind == eventQuery, e.kind == eventCompressedQuery, e.kind == eventLoadData:
		return l.query(e)
	case e.kind == eventPayload:
		return l.payloads.each(e.body, l.handle)
	case e.kind == eventCommit:
		l.end()
	case e.kind == eventPrepare:
		return l.prepare(e)
	case e.kind == eventGTID, e.kind == eventAnonymousGTID, e.kind == eventTaggedGTID:
		return l.announce()
	case e.kind == eventMariaGTID:
		if len(e.body) < 13 {
			return errDamaged
		}
		err := l.announce()
		if flags := e.body[12]; flags&standalone == 0 {
			l.begin(flags&preparedXA != 0)
		}
		return err
	case e.kind == eventRotate, e.kind == eventFormat:
		return l.abandon()
	case e.kind == eventIncident:
		l.end()
		return l.failAll(connector.Gap("the server noted that its binlog lacks changes"), nil)
	case !slices.Contains(harmless, e.kind) && e.flags&flagIgnorable == 0:
		return l.failAll(connector.Gap(fmt.Sprintf("the binlog has an event of the unknown kind %d", e.kind)), nil)
	}
	return nil
}

func (l *eventDecoder) announce() error {
	err := l.abandon()
	l.group = announced
	return err
}

func (l *eventDecoder) begin(xa bool) {
	l.group = inTransaction
	if xa {
		l.xa.open = &branch{touched: map[*tableMap]bool{}}
	}
}

func (l *eventDecoder) end() {
	const mostTables = 10000
	l.xa.drop(l.xa.open)
	if len(l.tables) > mostTables {
		clear(l.tables)
	}
	l.group, l.xa.open = between, nil
	l.transaction++
}

// abandon ends a transaction that the log does not commit.
func (l *eventDecoder) abandon() error {
	if l.group != inTransaction {
		return nil
	}
	defer l.end()
	return l.undo()
}

// undo handles a rollback in the log. The server logs one if the transaction also wrote a non-transactional table.
func (l *eventDecoder) undo() error {
	if l.xa.open != nil {
		l.xa.open.partlyRolledBack = true
		return nil
	}
	return l.failAll(connector.Gap("the binlog has changes that were rolled back"), (*subscriber).touched)
}

// failAll ends the subscriptions that need the current event, or those of them that it concerns.
func (l *eventDecoder) failAll(reason error, concerns func(*subscriber) bool) (err error) {
	for _, s := range l.subscribers {
		if s.needsEvent() && (concerns == nil || concerns(s)) {
			err = errors.Join(err, s.fail(reason))
		}
	}
	return err
}

func (l *eventDecoder) query(e event) error {
	s, err := statementOf(e, l.mariaDB)
	if err != nil {
		return err
	}
	switch {
	case s.is("begin"), s.is("xa", "start"), s.is("xa", "begin"):
		l.begin(!s.is("begin"))
		return nil
	case s.is("commit"):
		l.end()
		return nil
	case s.is("rollback", "to"):
		return l.undo()
	case s.is("rollback"):
		return l.abandon()
	case s.is("xa", "commit"), s.is("xa", "rollback"):
		return l.resolve(s)
	case s.is("xa"), s.is("savepoint"):
		return nil
	case l.xa.hold(e, nil):
		return nil
	}
	if err = l.apply(s.effect()); l.group != inTransaction {
		l.end()
	}
	return err
}

// apply tells each subscriber what a statement means for its table.
func (l *eventDecoder) apply(effect effect) (err error) {
	for _, s := range l.subscribers {
		if !s.needsEvent() {
			continue
		}
		switch own := effect.concerns(s.Table.Ref); {
		case effect.gap != "" && (own || slices.ContainsFunc(s.watchers, func(w *cascadeWatcher) bool { return effect.concerns(w.parent) })):
			if effect.truncates == s.Table.Ref {
				err = s.truncate()
			} else {
				err = s.fail(effect.gap)
			}
		case own && effect.dropsIndex && !s.LooseKey && !withinKey(s.Table, relationOf(s.Table).primary):
			err = s.fail(gapUnindexed)
		case own && l.at > l.described:
			return connector.ErrStale
		}
		if err != nil {
			return err
		}
	}
	return nil
}
