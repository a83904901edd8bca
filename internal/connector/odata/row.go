package odata

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/jsonscan"
	"weir/internal/fault"
)

// mostDropped limits the undeclared properties that a warning lists.
const mostDropped = 10

// rows turns a feed's entities into a table's rows.
type rows struct {
	pager
	set    *set
	table  connector.Table
	fields []field
	// mode and sign are the slots of ODP's two properties.
	mode, sign int
	scratch    []byte
	// varies is set if a column is of a derived or an open type.
	varies bool
	// closed has the path of each object that allows no dynamic properties, and dropped the properties that such an object had anyway.
	closed  map[*member]string
	dropped map[string]bool
}

// field is how a column is read.
type field struct {
	slot   int
	decode decoder
	// compute is nil but for weir's own columns.
	compute func() jsonscan.Value
	// whole is set if the column takes JSON unchanged, text if the empty string is a value, and key if it is in the table's key.
	whole, text, key bool
	// optional is as for its property, and zeroed is set once it had a zero date.
	optional, zeroed bool
}

func (c *client) newRows(table connector.Table, track bool) *rows {
	r := &rows{set: setOf(table), table: table, closed: map[*member]string{}, dropped: map[string]bool{}}
	r.feed, r.queued = c.newFeed(r.set.service, track), r.set.queue != nil
	for _, column := range table.Columns {
		p := r.set.byName[column.Name]
		r.fields = append(r.fields, field{
			slot: r.want(p.path...), decode: decoderOf(column.Type), compute: r.computing(p), optional: p.optional,
			whole: column.Type == change.JSON, text: column.Type == change.Varchar || column.Type == change.Blob, key: slices.Contains(table.Key, column.Name),
		})
		r.varies = r.varies || p.optional
	}
	r.mode, r.sign = r.want(modeProperty), r.want(signProperty)
	for _, o := range r.set.objects {
		r.declare(o.path, o.declared)
		if !o.open {
			r.closed[r.memberAt(o.path)] = strings.Join(append(slices.Clip(o.path), ""), "/")
		}
	}
	return r
}

// computing returns what gives the value of one of weir's own columns, or nil for another.
func (r *rows) computing(p *property) func() jsonscan.Value {
	of := slices.Clip(p.path[:len(p.path)-1])
	switch p.own {
	case typeColumn:
		slots := []int{r.want(append(of, "@odata.type")...), r.want(append(of, "@type")...), r.want(append(of, "odata.type")...), r.want(append(of, "__metadata", "type")...)}
		return func() jsonscan.Value { return typeName(r.anyOf(slots)) }
	case dynamicColumn:
		object := r.memberAt(of)
		return func() jsonscan.Value { return dynamicValues(r.undeclared, object) }
	}
	return nil
}

// noteDropped remembers the current entity's properties that its type does not allow.
func (r *rows) noteDropped() {
	for _, u := range r.undeclared {
		if path, closed := r.closed[u.object]; closed && u.Form > jsonscan.Null && len(r.dropped) < mostDropped {
			r.dropped[path+u.name] = true
		}
	}
}

// warn tells what has not arrived as the service sent it.
func (r *rows) warn(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(r.dropped)) {
		connector.Warn(ctx, fmt.Sprintf("%s: the property %.80q is left out, since the service's $metadata does not declare it", r.table.Ref, name))
	}
	for i, f := range r.fields {
		if f.zeroed {
			connector.Warn(ctx, fmt.Sprintf("column %s of %s holds zero dates, which arrive as NULL", r.table.Columns[i].Name, r.table.Ref))
		}
	}
}

// add appends a column's value from the current entity.
func (r *rows) add(batch *change.Batch, column int) error {
	f, vector := &r.fields[column], &batch.Vectors[column]
	v := r.values[f.slot]
	if f.compute != nil {
		v = f.compute()
	}
	if f.whole && v.Form > jsonscan.Null {
		v.Form = jsonscan.Nested
	}
	switch text, ok := v.Text(&r.scratch); {
	case v.Form <= jsonscan.Null || ok && len(text) == 0 && !f.text:
		vector.AppendNull()
	case !ok:
		return fault.New("%s: column %s of the row with %s is not UTF-8", r.table.Ref, r.table.Columns[column].Name, r.keyText()).Fix("correct the value in the source, or exclude the column")
	case f.decode(vector, text):
	case !f.key && hasDate(vector.Type) && isZeroDate(text):
		f.zeroed = true
		vector.AppendNull()
	default:
		if number := change.PlainNumber(text); number != nil && r.table.Columns[column].Unbounded {
			text = number
		}
		return connector.NewValueError(r.table.Ref, r.keyText(), r.table.Columns[column], string(text))
	}
	return nil
}

// keyText names the current entity.
func (r *rows) keyText() string {
	var parts []string
	for i, f := range r.fields {
		if f.key {
			parts = append(parts, r.table.Columns[i].Name+" = "+strings.ToValidUTF8(r.values[f.slot].String(), "?"))
		}
	}
	return strings.Join(parts, ", ")
}

// lacksKey reports whether the current entity leaves out some of the table's key.
func (r *rows) lacksKey() bool {
	for i := range r.fields {
		if f := &r.fields[i]; f.key && r.values[f.slot].Form == jsonscan.Absent {
			return true
		}
	}
	return false
}
