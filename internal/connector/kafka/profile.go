package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/connector/technical"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
)

// mostColumns refuses a topic whose messages use names for data.
const mostColumns = 2000

// profile is what a topic's messages have shown, up to some offsets. As JSON it is a token.
type profile struct {
	ID      [16]byte `json:"id"`
	Ends    []int64  `json:"ends"`
	Columns []seen   `json:"columns"`
	// Key is that of the last table that weir wrote to the topic, at KeyedAt.
	Key     []string `json:"key,omitempty"`
	KeyedAt int64    `json:"keyed_at,omitempty"`
}

// seen is a column, and the type that it has by weir's header, by Avro's schemas, and by its values in JSON.
type seen struct {
	Name     string      `json:"name"`
	Noted    change.Type `json:"noted,omitempty"`
	Declared change.Type `json:"declared,omitempty"`
	Found    change.Type `json:"found,omitempty"`
}

// parseToken returns an empty profile for no token.
func parseToken(token string) (p profile) {
	_ = json.Unmarshal([]byte(token), &p) // One that can't be read belongs to no topic.
	return p
}

// continues reports whether a topic is the profile's, and has all that it had.
func (p profile) continues(t *topic) bool {
	for i, end := range p.Ends {
		if i >= len(t.spans) || t.spans[i].end < end {
			return false
		}
	}
	return p.Ends != nil && p.ID == t.id
}

// expiredFrom reports whether a topic has let go of messages that came after the profile's.
func (p profile) expiredFrom(t *topic) bool {
	ends := append(slices.Clone(p.Ends), make([]int64, len(t.spans))...)
	for i, s := range t.spans {
		if s.start > ends[i] {
			return true
		}
	}
	return false
}

// profiler adds messages to a profile.
type profiler struct {
	profile
	*decoder
	places map[string]int
	// declared are the schemas that have been taken in.
	declared map[*recordSchema]bool
}

// extend returns the profile of a whole topic, given that of its beginning.
func (c *cluster) extend(ctx context.Context, before profile, t *topic, in project.Input) (profile, error) {
	p := &profiler{profile: before, decoder: newDecoder(c), places: map[string]int{}, declared: map[*recordSchema]bool{}}
	p.ID, p.Ends, p.Columns = t.id, t.ends(), slices.Clone(p.Columns)
	err := c.each(ctx, t.after(before.Ends), func(message *kgo.Record) error {
		if err := p.add(ctx, message); !skips(in, err) {
			return err
		}
		return nil
	})
	return p.profile, err
}

// skips reports whether an error is that of a message to pass over.
func skips(in project.Input, err error) bool {
	return in.BadMessages == "skip" && errors.Is(err, errUnreadable)
}

func (p *profiler) add(ctx context.Context, message *kgo.Record) error {
	if message.Value == nil {
		return nil
	}
	if err := p.decode(ctx, message, message.Value); err != nil {
		return err
	}
	if len(p.members) > mostColumns || len(p.Columns) > mostColumns {
		return fault.At(place(message), fault.New("the messages have more than %d names", mostColumns).Fix("have their producer put what varies under one name"))
	}
	p.note(message)
	if p.schema == nil {
		for _, m := range p.members {
			if c := p.column(m.name); c.Found != change.Varchar && !isNull(m.value) {
				c.Found = wider(c.Found, typeOfValue(m.value))
			}
		}
	} else if !p.declared[p.schema] {
		p.declared[p.schema] = true
		for _, declared := range p.schema.columns {
			c := p.column([]byte(declared.Name))
			c.Declared = wider(c.Declared, declared.Type)
		}
	}
	return nil
}

// note takes in the schema that weir has put in a message's header.
func (p *profiler) note(message *kgo.Record) {
	text := header(message, schemaHeader)
	var schema change.Schema
	if text == nil || json.Unmarshal(text, &schema) != nil || len(schema.Columns) > mostColumns {
		return
	}
	if at := message.Timestamp.UnixMilli(); at >= p.KeyedAt && !slices.ContainsFunc(schema.Key, func(name string) bool { return schema.Index(name) < 0 }) {
		p.Key, p.KeyedAt = schema.Key, at
	}
	for _, noted := range schema.Columns {
		t, readable := project.ParseType(string(noted.Type))
		if !readable && noted.Type == change.Blob {
			t = change.Blob
		} else if !readable {
			t = change.Varchar
		}
		c := p.column([]byte(noted.Name))
		c.Noted = wider(c.Noted, t)
	}
}

func (p *profiler) column(name []byte) *seen {
	at, known := p.places[string(name)]
	if !known {
		if at = slices.IndexFunc(p.Columns, func(c seen) bool { return ident.Fold(c.Name) == ident.Fold(string(name)) }); at < 0 {
			at, p.Columns = len(p.Columns), append(p.Columns, seen{Name: string(name)})
		}
		p.places[string(name)] = at
	}
	return &p.Columns[at]
}

// keyed reports whether the messages are changes to rows that have a key, and not each a row.
func (p profile) keyed(in project.Input) bool { return in.Keyed || len(p.Key) > 0 }

// describe gives a table the profile's columns and key.
func (p profile) describe(table *connector.Table, in project.Input) {
	keyed, columns := p.keyed(in), slices.Clone(p.Columns)
	for _, name := range slices.Sorted(maps.Keys(in.Types)) {
		if !slices.ContainsFunc(columns, func(c seen) bool { return ident.Fold(c.Name) == ident.Fold(name) }) {
			columns = append(columns, seen{Name: name})
		}
	}
	if len(columns) == 0 {
		table.Problem = fault.New("topic %s has no message from which to learn its columns", topicName(table.Ref)).Fix("run again when it has one, or state them under types:")
	}
	hidden := []string{"", partitionColumn, offsetColumn}
	if keyed {
		hidden = []string{"", technical.Operation, technical.Sequence, technical.Timestamp}
	}
	for _, c := range columns {
		if slices.Contains(hidden, c.Name) {
			continue
		}
		stated := in.Stated(c.Name)
		t := cmp.Or(stated, c.Noted, wider(c.Declared, c.Found), change.Varchar)
		table.Columns = append(table.Columns, connector.Column{Column: change.Column{Name: c.Name, Type: t}, SourceType: ident.Fold(string(t)), Elastic: stated == ""})
	}
	if table.Key = p.Key; !keyed {
		table.Key = []string{partitionColumn, offsetColumn}
		table.Columns = append(table.Columns,
			connector.Column{Column: change.Column{Name: partitionColumn, Type: change.Integer}, SourceType: "integer"},
			connector.Column{Column: change.Column{Name: offsetColumn, Type: change.BigInt}, SourceType: "bigint"})
	}
}
