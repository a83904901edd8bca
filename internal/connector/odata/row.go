package odata

import (
	"slices"
	"strings"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
)

// rows turns a feed's entities into a table's rows.
type rows struct {
	pager
	set    *set
	table  connector.Table
	fields []field
	// mode and sign are the slots of ODP's two properties.
	mode, sign int
	scratch    []byte
}

// field is how a column is read.
type field struct {
	slot   int
	decode decoder
	// whole is set if it takes JSON as it is, text if the empty string is a value, and key if it belongs to the table's.
	whole, text, key bool
}

func (c *client) newRows(table connector.Table, track bool) *rows {
	r := &rows{set: setOf(table), table: table}
	r.feed, r.queued = c.newFeed(r.set.service, track), r.set.queue != nil
	for _, column := range table.Columns {
		r.fields = append(r.fields, field{
			slot: r.want(r.set.byName[column.Name].path...), decode: decoderOf(column.Type),
			whole: column.Type == change.JSON, text: column.Type == change.Varchar || column.Type == change.Blob, key: slices.Contains(table.Key, column.Name),
		})
	}
	r.mode, r.sign = r.want(modeProperty), r.want(signProperty)
	return r
}

// add appends a column's value from the entity at hand.
func (r *rows) add(batch *change.Batch, column int) error {
	f, vector := &r.fields[column], &batch.Vectors[column]
	v := r.values[f.slot]
	if f.whole && v.form > null {
		v.form = nested
	}
	switch text, ok := v.text(&r.scratch); {
	case v.form <= null || ok && len(text) == 0 && !f.text:
		vector.AppendNull()
	case !ok:
		return fault.New("%s: column %s of the row with %s is not UTF-8", r.table.Ref, r.table.Columns[column].Name, r.keyText()).Fix("correct the value in the source, or exclude the column")
	case !f.decode(vector, text):
		if number := change.PlainNumber(text); number != nil && r.table.Columns[column].Elastic {
			text = number
		}
		return connector.Misfit(r.table.Ref, r.keyText(), r.table.Columns[column], string(text))
	}
	return nil
}

// keyText names the entity at hand.
func (r *rows) keyText() string {
	var parts []string
	for i, f := range r.fields {
		if f.key {
			parts = append(parts, r.table.Columns[i].Name+" = "+strings.ToValidUTF8(r.values[f.slot].String(), "?"))
		}
	}
	return strings.Join(parts, ", ")
}

// lacksKey reports whether the entity at hand leaves out some of the table's key.
func (r *rows) lacksKey() bool {
	for i := range r.fields {
		if f := &r.fields[i]; f.key && r.values[f.slot].form == absent {
			return true
		}
	}
	return false
}
