package postgres

import (
	"bytes"
	"slices"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
)

// pgoutput decodes the messages of protocol version 1 for a sink.
type pgoutput struct {
	sink        connector.Sink
	evaluate    evaluator
	unsent      *recent
	described   change.Position
	subscribers []*subscriber
	// byPart finds the subscribers to a table or partition, and layouts what the last Relation message said of it.
	byPart  map[uint32][]*subscriber
	layouts map[uint32][]layout

	// open is set inside a transaction, whose commit record runs from begin to end.
	open        bool
	begin, end  change.Position
	committedAt int64
	// id is the transaction's, until it has been added to unsent.
	id uint32

	old, new tuple
}

func newPgoutput(request connector.StreamRequest, sink connector.Sink, evaluate evaluator, unsent *recent) *pgoutput {
	p := &pgoutput{sink: sink, evaluate: evaluate, unsent: unsent, described: request.Described, byPart: map[uint32][]*subscriber{}, layouts: map[uint32][]layout{}}
	for i, subscription := range request.Subscriptions {
		s := newSubscriber(p, i, subscription)
		p.subscribers = append(p.subscribers, s)
		for _, part := range relationOf(s.Table).Parts {
			p.byPart[part.OID] = append(p.byPart[part.OID], s)
		}
	}
	return p
}

func (p *pgoutput) flush() error {
	for _, s := range p.subscribers {
		if err := s.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pgoutput) decode(message []byte) error {
	r := &reader{rest: message}
	switch kind := r.byte(); kind {
	case 'B':
		p.open, p.begin = true, change.Position(r.uint64())
		r.take(8)
		p.id = r.uint32()
	case 'C':
		r.take(9)
		p.open, p.end, p.committedAt = false, change.Position(r.uint64()), int64(r.uint64())
	case 'R':
		p.relation(r)
	case 'I', 'U', 'D':
		return p.change(kind, r)
	case 'T':
		return p.truncate(r)
	case 'Y', 'O', 'M': // a type's name, an origin, an application's message
	default:
		return fault.New("PostgreSQL sent a change of the unknown kind %q", kind).Fix("use a newer weir, or delta: {method: compare}")
	}
	return r.err()
}

// layout is where a subscriber's columns are in a part's tuples.
type layout struct {
	*subscriber
	width int
	// places has -1 for a column that the log lacks.
	places []int
	// byName has the places of all the part's columns.
	byName map[string]int
	// altered is set if the columns are not those that were described.
	altered bool
}

func (l *layout) place(name string) int {
	if i, logged := l.byName[name]; logged {
		return i
	}
	return -1
}

func (p *pgoutput) relation(r *reader) {
	oid := r.uint32()
	r.text()
	r.text()
	r.byte()
	var logged []attribute
	for n := r.uint16(); n > 0 && !r.bad; n-- {
		r.byte()
		logged = append(logged, attribute{Name: r.text(), Type: r.uint32(), Modifier: int32(r.uint32())})
	}
	byName := map[string]int{}
	for i, a := range logged {
		byName[a.Name] = i
	}
	p.layouts[oid] = nil
	for _, s := range p.byPart[oid] {
		l, table := layout{subscriber: s, width: len(logged), byName: byName}, relationOf(s.Table)
		for _, column := range s.Table.Columns {
			i, a := l.place(column.Name), table.attribute(column.Name)
			l.places = append(l.places, i)
			l.altered = l.altered || i < 0 && !a.Generated || i >= 0 && (logged[i].Type != a.Type || logged[i].Modifier != a.Modifier)
		}
		// Only a child by inheritance can have columns that its table lacks.
		if oid == table.OID || table.Kind == "p" {
			l.altered = l.altered || slices.ContainsFunc(logged, func(a attribute) bool {
				return !slices.ContainsFunc(table.Columns, func(known attribute) bool { return known.Name == a.Name })
			})
		}
		p.layouts[oid] = append(p.layouts[oid], l)
	}
}

func (p *pgoutput) change(kind byte, r *reader) error {
	layouts, known := p.layouts[r.uint32()]
	if !known {
		return errMalformed
	}
	if len(layouts) == 0 {
		return nil
	}
	p.old, p.new = p.old[:0], p.new[:0]
	part := r.byte()
	whole := part == 'O'
	if part == 'K' || whole {
		if p.old = r.tuple(p.old); kind != 'D' {
			part = r.byte()
		}
	}
	if part == 'N' {
		p.new = r.tuple(p.new)
	}
	for i := range layouts {
		l := &layouts[i]
		switch {
		case r.bad || len(p.old) != 0 && len(p.old) != l.width || len(p.new) != 0 && len(p.new) != l.width || (kind == 'D') != (len(p.new) == 0):
			return errMalformed
		case l.failed || p.begin < l.After:
			continue
		case l.altered && p.begin >= p.described:
			return connector.ErrStale
		}
		if err := l.change(kind, p.old, p.new, whole); err != nil {
			return err
		}
	}
	return nil
}

func (p *pgoutput) truncate(r *reader) error {
	truncated := map[uint32]bool{}
	count := r.uint32()
	for r.byte(); count > 0 && !r.bad; count-- {
		truncated[r.uint32()] = true
	}
	if r.bad {
		return errMalformed
	}
	for _, s := range p.subscribers {
		table := relationOf(s.Table)
		hit := func(p part) bool { return truncated[p.OID] }
		var err error
		switch {
		case s.failed || p.begin < s.After || !slices.ContainsFunc(table.Parts, hit):
		case table.Kind == "p" && truncated[table.OID] || !slices.ContainsFunc(table.leaves(), func(p part) bool { return !hit(p) }):
			if err = s.flush(); err == nil {
				err = p.sink.Truncate(s.index)
			}
		default:
			err = s.fail(connector.Gap("one of its partitions was truncated"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tuple is a row's values, which point into their message.
type tuple []value

type value struct {
	kind byte
	text []byte
}

// The kinds of value.
const (
	null      = 'n'
	unchanged = 'u'
	textual   = 't'
)

// reader takes a message apart, and remembers if it ended too soon.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) err() error {
	if r.bad {
		return errMalformed
	}
	return nil
}

// take returns the next n bytes, or else enough zeros for any number.
func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.bad = nil, true
		return make([]byte, 8)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte     { return r.take(1)[0] }
func (r *reader) uint16() uint16 { return be.Uint16(r.take(2)) }
func (r *reader) uint32() uint32 { return be.Uint32(r.take(4)) }
func (r *reader) uint64() uint64 { return be.Uint64(r.take(8)) }

func (r *reader) text() string {
	text, rest, ended := bytes.Cut(r.rest, []byte{0})
	r.rest, r.bad = rest, r.bad || !ended
	return string(text)
}

func (r *reader) tuple(into tuple) tuple {
	for n := r.uint16(); n > 0 && !r.bad; n-- {
		v := value{kind: r.byte()}
		if v.kind == textual {
			v.text = r.take(int(r.uint32()))
		} else if v.kind != null && v.kind != unchanged {
			r.bad = true
		}
		into = append(into, v)
	}
	return into
}
