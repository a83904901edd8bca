package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
)

// mostHeld bounds the bytes of all XA transactions that are prepared and not ended.
const mostHeld = 256 << 20

// errUnprepared is the commit of an XA transaction that was prepared before the place where reading began.
var errUnprepared = errors.New("an XA transaction was prepared earlier in the binlog")

// xa holds the changes of XA transactions back. They are logged when they are
// prepared, and other transactions may follow before they commit or roll back.
type xa struct {
	open     *branch
	prepared map[string]*branch
	held     int
}

// branch is the events of one XA transaction.
type branch struct {
	events []event
	size   int
	// touched are the transaction's tables, which are reloaded if its events can't be replayed.
	touched          map[*tableMap]bool
	partlyRolledBack bool
}

// hold reports whether an event is part of an XA transaction, and then keeps it. Table is nil for a statement.
func (x *xa) hold(e event, table *tableMap) bool {
	b := x.open
	if b == nil {
		return false
	}
	b.touched[table] = true
	if x.held+len(e.body) > mostHeld || b.partlyRolledBack {
		x.drop(b)
		b.partlyRolledBack = true
		return true
	}
	e.body = bytes.Clone(e.body)
	b.events, b.size, x.held = append(b.events, e), b.size+len(e.body), x.held+len(e.body)
	return true
}

func (x *xa) drop(b *branch) {
	if b != nil {
		x.held, b.events, b.size = x.held-b.size, nil, 0
	}
}

func (l *eventDecoder) prepare(e event) error {
	r, b := reader{rest: e.body}, l.xa.open
	onePhase, format, global, local := r.number(1) != 0, r.number(4), r.number(4), r.number(4)
	id := fmt.Sprintf("x'%x',x'%x',%d", r.bytes(int(global)), r.bytes(int(local)), format)
	if r.short || b == nil {
		return errDamaged
	}
	defer l.end()
	l.xa.open = nil
	if onePhase {
		return l.replay(b)
	}
	l.xa.prepared[id] = b
	return nil
}

// resolve takes XA COMMIT or XA ROLLBACK.
func (l *eventDecoder) resolve(s statement) error {
	defer l.end()
	var id string
	if words := strings.Fields(s.text); len(words) > 2 {
		id = strings.ToLower(words[2])
	}
	b := l.xa.prepared[id]
	delete(l.xa.prepared, id)
	switch {
	case s.is("xa", "rollback") || !slices.ContainsFunc(l.subscribers, (*subscriber).needsEvent):
		l.xa.drop(b)
		return nil
	case b == nil:
		return errUnprepared
	}
	return l.replay(b)
}

func (l *eventDecoder) replay(b *branch) error {
	defer l.xa.drop(b)
	if b.partlyRolledBack {
		return l.failAll(connector.Gap("an XA transaction was too large to be held until its commit, or partly rolled back"), func(s *subscriber) bool {
			for table := range b.touched {
				if table == nil || table.concerns(s) {
					return true
				}
			}
			return false
		})
	}
	l.group = inTransaction
	for _, e := range b.events {
		if err := l.handle(e); err != nil {
			return err
		}
	}
	return nil
}
