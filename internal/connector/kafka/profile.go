package kafka

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

// mostColumns is the limit that stops a topic whose messages use data as field names.
const mostColumns = 2000

// profile is what a topic's messages have shown, up to some offsets. As JSON it is a token.
type profile struct {
	ID      [16]byte    `json:"id"`
	Ends    []int64     `json:"ends"`
	Columns []seenField `json:"columns"`
	// Key is that of the last table that weir wrote to the topic, at KeyedAt.
	Key     []string `json:"key,omitempty"`
	KeyedAt int64    `json:"keyed_at,omitempty"`
	// StatedKey is the object's key. MismatchedKeys has digests of the keys of mismatched
	// messages: both the row's key, and the one that the message's key spells.
	StatedKey      []string `json:"stated_key,omitempty"`
	MismatchedKeys []string `json:"stray_keys,omitempty"`
	// Unregistered has a digest of the first message that was skipped for each schema id.
	Unregistered map[uint32]string `json:"unregistered,omitempty"`
	// Marks are by partition, and Epochs those of the leaders.
	Marks  map[int32]lastMessage `json:"marks"`
	Epochs []int32               `json:"epochs,omitempty"`
	// ReadAt is when the topic was first seen to have these ends, in milliseconds.
	ReadAt int64 `json:"read_at,omitempty"`
	// Skipped counts the newest messages that could not be read.
	Skipped     int64  `json:"-"`
	LastSkipped string `json:"-"`
}

// seenField is a column, with its type according to weir's header, to Avro schemas, and to its JSON values.
type seenField struct {
	Name     string      `json:"name"`
	Noted    change.Type `json:"noted,omitempty"`
	Declared change.Type `json:"declared,omitempty"`
	Found    change.Type `json:"found,omitempty"`
	// Precise is set if it has a number that a double would round.
	Precise bool `json:"precise,omitempty"`
}

// parseToken returns an empty profile for no token.
func parseToken(token string) (p profile) {
	_ = json.Unmarshal([]byte(token), &p) // One that can't be read belongs to no topic.
	return p
}

// fields returns the names that the messages have, as they spell them.
func (p profile) fields() []string {
	names := make([]string, len(p.Columns))
	for i, c := range p.Columns {
		names[i] = c.Name
	}
	return names
}

// rewound returns the profile reset to the start of the topic. It keeps the columns, so that a recreated topic is not refused for having none.
func (p profile) rewound() profile {
	return profile{Columns: p.Columns, Key: p.Key, KeyedAt: p.KeyedAt}
}

// profiler adds messages to a profile.
type profiler struct {
	profile
	*decoder
	indexes map[string]int
	// declared are the schemas that have been taken in.
	declared map[*recordSchema]bool
	// memberIndexes are the columns of the current message.
	memberIndexes []int
	// keys reads each row's key, to find mismatched message keys.
	keys *rows
	key  []string
	// shared is set once two spellings have been mapped to one column, and parted once two have been given separate columns.
	shared, separated bool
}

// extend returns the profile of a whole topic, given that of its beginning.
func (c *cluster) extend(ctx context.Context, before profile, t *topic, in project.Input) (profile, error) {
	p := &profiler{profile: before, decoder: newDecoder(c), indexes: map[string]int{}, declared: map[*recordSchema]bool{}}
	p.ID, p.Ends, p.Epochs, p.Columns = t.id, t.ends(), t.epochs(), slices.Clone(p.Columns)
	p.StatedKey, p.MismatchedKeys, p.Unregistered, p.Skipped = in.Key, slices.Clone(p.MismatchedKeys), map[uint32]string{}, 0
	maps.Copy(p.Unregistered, before.Unregistered)
	if !slices.Equal(p.Ends, before.Ends) {
		p.ReadAt = time.Now().UnixMilli()
	}
	marked := map[int32]lastMessage{}
	maps.Copy(marked, before.Marks)
	var last *kgo.Record
	err := c.each(ctx, t.after(before.Ends), func(message *kgo.Record) error {
		if last != nil && last.Partition != message.Partition {
			marked[last.Partition] = lastMessageOf(last)
		}
		last = message
		err := p.add(ctx, message)
		if skips(in, message, err) {
			return p.skip(in, message, err)
		}
		return err
	})
	if last != nil {
		marked[last.Partition] = lastMessageOf(last)
	}
	p.Marks = marked
	// A spelling that has got a column of its own may have values in earlier messages.
	if err == nil && p.separated && (p.shared || before.Marks != nil) {
		return c.extend(ctx, p.rewound(), t, in)
	}
	return p.profile, err
}

func (p *profiler) add(ctx context.Context, message *kgo.Record) error {
	if message.Value == nil {
		return nil
	}
	if err := p.decode(ctx, message); err != nil {
		return err
	}
	if len(p.members) > mostColumns || len(p.Columns) > mostColumns {
		return fault.At(messageLocation(message), fault.New("the messages have more than %d different field names", mostColumns).Fix("have their producer nest the varying fields under one field"))
	}
	p.note(message)
	p.indexMembers()
	declares := p.schema != nil && !p.declared[p.schema]
	for i, m := range p.members {
		c := &p.Columns[p.memberIndexes[i]]
		if declares {
			c.Declared = wider(c.Declared, p.schema.columns[i].Type)
		}
		if c.Found == change.Varchar || isNull(m.value) {
			continue
		}
		if p.schema == nil {
			c.Found = wider(c.Found, typeOfValue(m.value))
		}
		c.Precise = c.Precise || rounds(m.value)
	}
	if declares {
		p.declared[p.schema] = true
	}
	return p.noteMismatchedKey(ctx, message)
}

// indexMembers finds each member's column. Names that differ only in case share one, until a message has both.
func (p *profiler) indexMembers() {
	p.memberIndexes = p.memberIndexes[:0]
	inexact := false
	for _, m := range p.members {
		at := p.columnIndex(m.name)
		p.memberIndexes = append(p.memberIndexes, at)
		inexact = inexact || p.Columns[at].Name != string(m.name)
	}
	if !inexact {
		return
	}
	users := make([]int, len(p.Columns))
	for _, at := range p.memberIndexes {
		users[at]++
	}
	for i, m := range p.members {
		switch at := p.memberIndexes[i]; {
		case p.Columns[at].Name == string(m.name):
		case users[at] == 1:
			p.shared = true
		default:
			if !slices.Contains(p.fields(), string(m.name)) {
				p.Columns, p.separated = append(p.Columns, seenField{Name: string(m.name)}), true
				clear(p.indexes)
			}
			p.memberIndexes[i] = p.columnIndex(m.name)
		}
	}
}

// note records the schema that weir has put in a message's header.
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
		at := p.columnIndex([]byte(noted.Name))
		c := &p.Columns[at]
		c.Noted = wider(c.Noted, t)
	}
}

// columnIndex returns a name's column, which it adds if there is none.
func (p *profiler) columnIndex(name []byte) int {
	at, known := p.indexes[string(name)]
	if known {
		return at
	}
	at = ident.Index(p.fields(), string(name))
	if at < 0 {
		at, p.Columns = len(p.Columns), append(p.Columns, seenField{Name: string(name)})
	}
	p.indexes[string(name)] = at
	return at
}
