package postgres

import (
	"bytes"
	"slices"
	"strconv"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// pgoutput decodes the messages of protocol version 1 for a sink.
type pgoutput struct {
	sink        connector.Sink
	evaluate    evaluator
	unsent      *recentTransactions
	described   change.Position
	subscribers []*subscriber
	// byPart finds the subscribers to a table or partition, and layouts what the last Relation message said of it.
	byPart  map[uint32][]*subscriber
	layouts map[uint32][]layout
	// announced is the table of the last message, if that was a Relation message.
	announced uint32
	// onMarker is told of each marker.
	onMarker func(logMarker)
	// unchecked is set if the server does not see to it that texts are UTF-8.
	unchecked bool

	// open is set inside a transaction, whose commit record runs from begin to end.
	open       bool
	begin, end change.Position
	// id is the transaction's, and noted is set once it has been added to unsent.
	id    uint32
	noted bool

	old, new tuple
}

func newPgoutput(request connector.StreamRequest, sink connector.Sink, evaluate evaluator, unsent *recentTransactions) *pgoutput {
	p := &pgoutput{sink: sink, evaluate: evaluate, unsent: unsent, described: request.Described, byPart: map[uint32][]*subscriber{}, layouts: map[uint32][]layout{}}
	p.onMarker = func(logMarker) {}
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
	r, announced := &reader{rest: message}, p.announced
	p.announced = 0
	switch kind := r.byte(); kind {
	case 'B':
		p.open, p.begin = true, change.Position(r.uint64())
		r.take(8)
		p.id, p.noted = r.uint32(), false
	case 'C':
		r.take(9)
		p.open, p.end = false, change.Position(r.uint64())
		p.onMarker(logMarker{p.end, int64(r.uint64())})
	case 'M':
		p.message(r)
	case 'R':
		p.relation(r)
	case 'I', 'U', 'D':
		return p.change(kind, r, announced)
	case 'T':
		return p.truncate(r)
	case 'Y', 'O': // a type's name, an origin
	default:
		return fault.New("PostgreSQL sent a change of the unknown kind %q", kind).Fix("use a newer weir, or delta: {method: compare}")
	}
	return r.err()
}

// message skips all but weir's own markers.
func (p *pgoutput) message(r *reader) {
	transactional, end, prefix := r.byte() != 0, change.Position(r.uint64()), r.text()
	if transactional || prefix != messagePrefix {
		return
	}
	if id, err := strconv.ParseInt(string(r.take(int(r.uint32()))), 10, 64); err == nil {
		p.onMarker(logMarker{end, id})
	}
}

func (p *pgoutput) relation(r *reader) {
	oid := r.uint32()
	r.text()
	r.text()
	r.byte()
	var logged []loggedColumn
	for n := r.uint16(); n > 0 && !r.bad; n-- {
		logged = append(logged, loggedColumn{identifies: r.byte() != 0, name: r.text(), typeOID: r.uint32(), modifier: int32(r.uint32())})
	}
	p.announced, p.layouts[oid] = oid, nil
	for _, s := range p.byPart[oid] {
		l := newLayout(s, oid, logged, p.id)
		p.layouts[oid] = append(p.layouts[oid], l)
		if l.keyed || l.root {
			delete(s.unkeyed, oid)
		} else {
			s.unkeyed[oid] = true
		}
	}
}

// change decodes an insert, update or delete. If a publication sends partitions as their root, the partition is announced before its first change.
func (p *pgoutput) change(kind byte, r *reader, announced uint32) error {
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
		p.old = r.tuple(p.old)
		if kind != 'D' {
			part = r.byte()
		}
	}
	if part == 'N' {
		p.new = r.tuple(p.new)
	}
	for i := range layouts {
		l := &layouts[i]
		unknownPartition := announced != 0 && !slices.Contains(p.byPart[announced], l.subscriber)
		var err error
		switch {
		case r.bad || len(p.old) != 0 && len(p.old) != l.width || len(p.new) != 0 && len(p.new) != l.width || (kind == 'D') != (len(p.new) == 0):
			return errMalformed
		case l.failed || p.begin < l.After:
		case (l.altered || unknownPartition) && p.begin >= p.described:
			err = connector.ErrStale
		case unknownPartition:
			err = l.fail(connector.Gap(changedPartitions))
		case l.misnamed:
			err = l.fail(connector.Gap("its columns may have swapped names"))
		default:
			err = l.change(kind, p.old, p.new, whole)
		}
		if err != nil {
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
