package incremental

import "slices"

// delta joins the delta of each input to the inputs before it as they are, and to those after it as they were. So the inputs
// change one after the other, and each step's delta is exact. Where it can, it joins the inputs that haven't changed only once, to all these.
func (j *join) delta(r *run, want columns) string {
	d := joinDelta{join: j, run: r, want: want.with(weight), needs: want.with(j.tested...)}
	var finished []string
	var shared *partialJoin
	for i, input := range j.inputs {
		own := d.needs.within(outputOf(input))
		w := j.start(input, net(own, input.delta(r, own)), j.on)
		w.has = w.has.with(weight)
		switch {
		case !d.joinChanged(w, i):
			finished = append(finished, d.joinRest(w, i))
		case shared == nil:
			shared, w.query = w, d.carried(w)
		default:
			shared.query = unionAll(shared.query, d.carried(w))
		}
	}
	if shared != nil {
		finished = append(finished, d.joinRest(shared, len(j.inputs)))
	}
	return unionAll(finished...)
}

// joinDelta is the work on a join's delta. Its methods take the index of the input whose delta is being joined.
type joinDelta struct {
	*join
	run *run
	// want are the delta's columns, and needs those that the inputs have to give.
	want, needs columns
}

// joinChanged joins the other inputs that have changed, as long as equalities lead to them. It reports whether that has reached them all, with any rows.
func (d joinDelta) joinChanged(w *partialJoin, from int) bool {
	for w.query != "" {
		changed := filtered(w.left, d.run.touched)
		if len(changed) == 0 {
			return true
		}
		next := w.nextOf(changed, nil)
		if len(w.open.equalities(outputOf(next), w.has)) == 0 {
			break
		}
		d.add(w, next, from)
	}
	return false
}

func (d joinDelta) joinRest(w *partialJoin, from int) string {
	for w.query != "" && len(w.left) > 0 {
		d.add(w, w.next(nil), from)
	}
	return selectFrom(d.want.sql(), w.query, "")
}

// carried returns the rows so far with the columns that are still needed, in an order that doesn't depend on that of the joins.
func (d joinDelta) carried(w *partialJoin) string {
	return selectFrom(d.needs.with(weight).within(w.has).within(d.want.with(w.open.refs()...)).sql(), w.query, "")
}

func (d joinDelta) add(w *partialJoin, next node, from int) {
	r, needs := d.run, d.needs.within(outputOf(next))
	// A small input is read whole sooner than a step finds its matches.
	table, rows := nested(w.query), func() string { return next.rows(r, needs, nil) }
	if r.inputRows(next) > r.sizes.WholeUpTo {
		table = r.materializeAny(w.query)
		rows = func() string { return r.matchingRows(next, needs, d.on, table, w.has) }
	}
	switch {
	case table == "":
		w.query = ""
	case slices.Index(d.inputs, next) < from:
		w.add(next, table, rows(), d.want)
	default:
		w.add(next, table, r.before(rows), d.want)
	}
}
