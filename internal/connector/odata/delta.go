package odata

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/jsonscan"
	"weir/internal/data/render"
)

// delta turns the entities of a delta response into changes.
type delta struct {
	*rows
	deliver connector.Send
	changes *change.Changes
	// The slots that may hold an entity's context, its mark of removal, and its address. Id is that of a deleted entity in V4.0.
	contexts, removals, addresses []int
	id                            int
	// unpaired holds the keys of before images that no after image has followed yet.
	unpaired map[string]bool
	unsent   []int
	// outdated has the keys of the entities that have to be fetched again. keyRow is a buffer for decoding one key.
	outdated [][]string
	keyRow   *change.Batch
}

func (c *client) newDelta(table connector.Table, deliver connector.Send) *delta {
	d := &delta{rows: c.newRows(table, true), deliver: deliver, changes: change.NewChanges(table.Schema().Columns), unpaired: map[string]bool{}}
	d.contexts, d.removals = []int{d.want("@odata.context"), d.want("@context")}, []int{d.want("@odata.removed"), d.want("@removed")}
	d.addresses, d.id = []int{d.want("@odata.id"), d.want("@id"), d.want("__metadata", "uri"), d.want("__metadata", "id")}, d.want("id")
	d.keyRow = change.NewBatch(table.Schema().Columns)
	return d
}

func (d *delta) addChange() error {
	op, context := change.Update, d.anyOf(d.contexts).String()
	switch {
	case strings.HasSuffix(context, "/$link") || strings.HasSuffix(context, "/$deletedLink"):
		return nil
	case d.removed || d.anyOf(d.removals).Form != jsonscan.Absent:
		op = change.Delete
	case strings.HasSuffix(context, "/$deletedEntity"):
		// Its id is an address, even if the key has that name too.
		op = change.Delete
		if d.anyOf(d.addresses).Form == jsonscan.Absent {
			d.values[d.addresses[0]], d.values[d.id] = d.values[d.id], jsonscan.Value{}
		}
	}
	if d.lacksKey() {
		d.takeKey(d.anyOf(d.addresses).String())
		if d.lacksKey() {
			return connector.Gap("the service sent a change without all of the key " + strings.Join(d.table.Key, ", "))
		}
	}
	if d.queued {
		switch d.image() {
		case additive:
			return connector.Gap("its extractor is additive: it sends amounts to add, and not rows")
		case before:
			d.unpaired[d.keyText()] = true
			return nil
		case deleted:
			op = change.Delete
		}
		if len(d.unpaired) > 0 {
			delete(d.unpaired, d.keyText())
		}
	}
	if op == change.Update {
		d.noteDropped()
	}
	// A V4 change may carry only some properties. It does not say which dynamic properties remain, or whether the entity's type has changed.
	if op == change.Update && d.varies && d.set.v4 {
		return d.noteOutdated()
	}
	return d.send(op)
}

func (d *delta) noteOutdated() error {
	d.keyRow.Reset()
	key := make([]string, len(d.table.Key))
	for i, name := range d.table.Key {
		at := slices.IndexFunc(d.table.Columns, func(c connector.Column) bool { return c.Name == name })
		if err := d.add(d.keyRow, at); err != nil {
			return err
		}
		v := &d.keyRow.Vectors[at]
		if v.Null(0) {
			return connector.Gap("the service sent a change with NULL in the key " + name)
		}
		key[i] = string(render.Text(v.Type)(nil, v, 0))
	}
	d.outdated = append(d.outdated, key)
	return nil
}

func (d *delta) send(op change.Op) error {
	d.unsent = d.unsent[:0]
	for i, f := range d.fields {
		if op == change.Delete && !f.key {
			d.changes.Vectors[i].AppendNull()
			continue
		}
		if d.values[f.slot].Form == jsonscan.Absent && !f.optional {
			d.unsent = append(d.unsent, i)
		}
		if err := d.add(&d.changes.Batch, i); err != nil {
			return err
		}
	}
	d.changes.End(op, d.unsent...)
	if !d.changes.Full() {
		return nil
	}
	return d.flush()
}

func (d *delta) flush() error {
	full := d.changes
	d.changes = full.Next()
	return d.deliver(full)
}

func (d *delta) finish() error {
	switch {
	case len(d.unpaired) > 0:
		return connector.Gap("the service sent a row's before image, and no after image with the same key")
	case d.changes.Len() == 0:
		return nil
	}
	return d.flush()
}

// takeKey gives the current entity those values of the declared key that only its address has.
func (d *delta) takeKey(address string) {
	named, single := parseKey(address, d.set.declared.Name)
	for _, p := range d.set.key {
		literal, found := named[strings.Join(p.path, "/")]
		if len(d.set.key) == 1 && !found {
			literal = single
		}
		column := slices.IndexFunc(d.table.Columns, func(c connector.Column) bool { return c.Name == p.Column.Name })
		if literal != "" && column >= 0 && d.values[d.fields[column].slot].Form == jsonscan.Absent {
			d.values[d.fields[column].slot] = valueOf(literal, p)
		}
	}
}

// parseKey returns the literals in Set(a=1,b='x'), or the one in Set(1), Set/1 or 1.
func parseKey(address, set string) (named map[string]string, single string) {
	unescaped, err := url.PathUnescape(address)
	if err == nil {
		address = unescaped
	}
	_, list, found := strings.Cut("/"+address, "/"+set+"(")
	if list, closed := strings.CutSuffix(list, ")"); found && closed {
		return parsePredicate(list)
	}
	if _, segment, found := strings.Cut("/"+address, "/"+set+"/"); found {
		address = segment
	}
	if address != "" && !strings.ContainsAny(address, "/(") {
		return nil, ident.Literal(address)
	}
	return nil, ""
}

func parsePredicate(list string) (named map[string]string, single string) {
	named = map[string]string{}
	name, start, quoted := "", 0, false
	for i, b := range []byte(list + ",") {
		switch {
		case b == '\'':
			quoted = !quoted
		case b == '=' && !quoted:
			name, start = strings.TrimSpace(list[start:i]), i+1
		case b == ',' && !quoted:
			named[name], name, start = list[start:i], "", i+1
		}
	}
	return named, named[""]
}

// valueOf returns a literal of an address as an entity would have it.
func valueOf(literal string, p *property) jsonscan.Value {
	if _, rest, quoted := strings.Cut(literal, "'"); quoted {
		literal = strings.ReplaceAll(strings.TrimSuffix(rest, "'"), "''", "'")
	} else if p.Column.Type != change.UUID {
		literal = cmp.Or(strings.TrimRight(literal, "LlMmDdFf"), literal)
	}
	if p.Column.Type == change.Blob { // Versions differ in how they write one.
		return jsonscan.Value{}
	}
	raw, _ := json.Marshal(literal) // A string can't fail.
	return jsonscan.Value{Form: jsonscan.Mixed, Raw: raw}
}
