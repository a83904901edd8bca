package mysql

import (
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// valuesPerRecheck bounds what a watcher holds.
const valuesPerRecheck = 10000

// cascadeWatcher follows one cascade. From the parent's changes in the log, it tells which of the child's rows have to be rechecked.
type cascadeWatcher struct {
	cascade
	child *subscriber
	// fields are the parent's columns, as text.
	fields []field
	// among is as in a Recheck, for the deletes since the last one.
	among   map[string][]string
	deletes int
}

func newCascadeWatcher(child *subscriber, c cascade) *cascadeWatcher {
	w := &cascadeWatcher{cascade: c, child: child}
	for _, a := range c.columns {
		w.fields = append(w.fields, field{attribute: a, inKey: true})
	}
	return w
}

func (w *cascadeWatcher) watch(r *rowsEvent) error {
	if w.onDelete && r.op != change.Delete || !w.onDelete && (r.op != change.Update || !r.changes(w.fields)) {
		return nil
	}
	_, able := w.child.log.sink.(connector.Rechecker)
	if w.rewrites || !able || w.child.LooseKey {
		return w.child.fail(connector.Gap("a change to " + w.parent.String() + " reached it by a foreign key, which the binlog leaves out"))
	}
	if slices.ContainsFunc(w.fields, func(f field) bool { c := r.old.at(f.ordinal); return c.sent && c.data == nil }) {
		return nil // No row refers to NULL.
	}
	if w.deletes == 0 {
		w.among = map[string][]string{}
	}
	for i, f := range w.fields {
		text, known := f.asString(func(f *field, v *change.Vector, _ int) outcome { return r.append(f, v, true) }, i)
		values, narrows := w.among[w.own[i]]
		if known && (narrows || w.deletes == 0) && f.canMatchByText(text) {
			w.among[w.own[i]] = append(values, text)
		} else {
			delete(w.among, w.own[i])
		}
	}
	w.child.transaction = w.child.log.transaction
	w.child.noteFetchNeeded()
	w.deletes++
	if w.deletes == valuesPerRecheck {
		return w.flush()
	}
	return nil
}

// canMatchByText reports whether the rows that refer to a value can be found by its text.
func (a *attribute) canMatchByText(text string) bool {
	if a.kind == kindText {
		return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	}
	return a.kind == kindInteger || a.kind == kindBlob || a.kind == kindUUID
}

func (w *cascadeWatcher) flush() error {
	if w.deletes == 0 || w.child.failed {
		return nil
	}
	w.deletes = 0
	return w.child.log.sink.(connector.Rechecker).Recheck(w.child.index, connector.Recheck{Among: w.among, Nulled: w.nulled})
}
