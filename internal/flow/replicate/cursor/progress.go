package cursor

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/render"
)

// maxWitnesses is how many of the latest rows are remembered.
const maxWitnesses = 4

// Progress is how far a table has been read.
type Progress struct {
	Point Point
	// witnesses are the rows that changed last, latest first. A source
	// that is put back to an older copy loses those changes before any other.
	witnesses []witness
}

// witness is a row's cursor, and the digests of its key and of all its values.
type witness struct {
	at       int64
	key, row uint64
	// rows counts those that have the cursor, this one too.
	rows int64
}

// ParseProgress undoes String.
func ParseProgress(token string) Progress {
	parts := strings.Split(token, " ")
	p := Progress{Point: Parse(parts[0])}
	for _, part := range parts[1:] {
		var w witness
		if _, err := fmt.Sscanf(part, "%d:%x:%x:%d", &w.at, &w.key, &w.row, &w.rows); err == nil {
			p.witnesses = append(p.witnesses, w)
		}
	}
	return p
}

func (p Progress) String() string {
	parts := []string{p.Point.String()}
	for _, w := range p.witnesses {
		parts = append(parts, fmt.Sprintf("%d:%x:%x:%d", w.at, w.key, w.row, w.rows))
	}
	return strings.Join(parts, " ")
}

// With returns the progress of two partitions together.
func (p Progress) With(other Progress) Progress {
	return Progress{Later(p.Point, other.Point), latestOf(p.witnesses, other.witnesses)}
}

// latestOf returns the witnesses of two sets of rows together.
func latestOf(some, others []witness) []witness {
	witnesses := slices.Concat(some, others)
	for i, w := range witnesses {
		witnesses[i].rows = rowsAt(some, w.at) + rowsAt(others, w.at)
	}
	slices.SortStableFunc(witnesses, func(a, b witness) int { return cmp.Compare(b.at, a.at) })
	return witnesses[:min(len(witnesses), maxWitnesses)]
}

// rowsAt returns how many rows have a cursor, which the first of its witnesses tells.
func rowsAt(witnesses []witness, at int64) int64 {
	for _, w := range witnesses {
		if w.at == at {
			return w.rows
		}
	}
	return 0
}

// From returns where a delta begins: a lookback before the point, and at the latest with the witnesses.
func (c *Cursor) From(p Progress) Point {
	from := c.Back(p.Point)
	for _, w := range p.witnesses {
		from = Earlier(from, Point{w.at, true})
	}
	return from
}

// fate is what has become of a witness.
type fate int

const (
	// lost is a row that was not read: it was deleted, or has gone far back.
	lost fate = iota
	// undone is one that has an earlier cursor than it had.
	undone
	// altered is one that has other values under the same cursor.
	altered
	intact
	// advanced is one that has changed since, as rows do.
	advanced
)

// Reading follows the batches of a load's partition or of a delta.
type Reading struct {
	*Cursor
	before Progress
	// fates is by witness, and so is sharing, which counts the rows that have its cursor now.
	fates   []fate
	sharing []int64
	found   []witness
	// column is the cursor's place, and keys and all are places too.
	column    int
	keys, all []int
	texts     []render.Func
	text      []byte
}

// Read begins a reading of a table's rows. A load has no progress before it.
func (c *Cursor) Read(schema change.Schema, before Progress) *Reading {
	r := &Reading{Cursor: c, before: before, column: schema.Index(c.Column.Name)}
	r.fates, r.sharing = make([]fate, len(before.witnesses)), make([]int64, len(before.witnesses))
	for i, column := range schema.Columns {
		r.all, r.texts = append(r.all, i), append(r.texts, render.Text(column.Type))
	}
	for _, name := range schema.Key {
		r.keys = append(r.keys, schema.Index(name))
	}
	return r
}

// Add takes in a batch. A time in the future, such as the 9999-12-31 of a row without an end, is not the latest.
func (r *Reading) Add(batch *change.Batch) error {
	type candidate struct {
		at  int64
		row int
		// rows counts those from this one on that have its cursor.
		rows int64
	}
	v, horizon := &batch.Vectors[r.column], r.horizon()
	latest := make([]candidate, 0, maxWitnesses+1)
	for row := range v.Len() {
		p, err := r.read(v, row)
		if err != nil {
			return err
		}
		if len(r.fates) > 0 {
			r.recognize(batch, row, p)
		}
		place := len(latest)
		for place > 0 && latest[place-1].at < p.value {
			place--
		}
		for i := place - 1; p.set && i >= 0 && latest[i].at == p.value; i-- {
			latest[i].rows++
		}
		if p.set && place < maxWitnesses && r.timeOf(p) <= horizon {
			latest = slices.Insert(latest, place, candidate{p.value, row, 1})
			latest = latest[:min(len(latest), maxWitnesses)]
		}
	}
	var found []witness
	for _, c := range latest {
		found = append(found, witness{c.at, r.digest(batch, c.row, r.keys), r.digest(batch, c.row, r.all), c.rows})
	}
	r.found = latestOf(r.found, found)
	return nil
}

// recognize notes a row's fate, if it is a witness.
func (r *Reading) recognize(batch *change.Batch, row int, p Point) {
	key := r.digest(batch, row, r.keys)
	for i, w := range r.before.witnesses {
		if p == (Point{w.at, true}) {
			r.sharing[i]++
		}
		switch {
		case w.key != key:
		case !p.set || p.value > w.at:
			r.fates[i] = advanced
		case p.value == w.at && r.digest(batch, row, r.all) == w.row:
			r.fates[i] = intact
		case p.value == w.at:
			r.fates[i] = altered
		default:
			r.fates[i] = undone
		}
	}
}

func (r *Reading) digest(batch *change.Batch, row int, places []int) uint64 {
	r.text = r.text[:0]
	for _, place := range places {
		if v := &batch.Vectors[place]; !v.Null(row) {
			r.text = append(r.texts[place](r.text, v, row), 1)
		}
		r.text = append(r.text, 0)
	}
	sum := fnv.New64a()
	_, _ = sum.Write(r.text) // It never fails.
	return sum.Sum64()
}

// Verdict says whether a source may have gone back in time.
type Verdict int

// The verdicts.
const (
	// Continuous is a source that has all the changes which were read last.
	Continuous Verdict = iota
	// Compare is one that lacks some. They were deleted or undone, and a comparison of all cursors finds either.
	Compare
	// Reload is one that may have given the same numbers to other changes, which no comparison of cursors shows.
	Reload
)

// Verdict judges a delta that has been read.
func (r *Reading) Verdict() Verdict { return judge(r.fates, r.isCounter(r.before.Point)) }

// judge takes whether the cursor is a counter, which goes back with its source. A clock does not.
func judge(fates []fate, counter bool) Verdict {
	missing := slices.Contains(fates, lost) || slices.Contains(fates, undone)
	switch {
	case counter && !slices.Contains(fates, intact) && (missing || slices.Contains(fates, altered)):
		return Reload
	case missing:
		return Compare
	}
	return Continuous
}

// OnlyDeletes reports whether deletes alone would explain the verdict.
func (r *Reading) OnlyDeletes() bool {
	if slices.Contains(r.fates, undone) {
		return false
	}
	return !r.isCounter(r.before.Point) || !slices.Contains(r.fates, altered) && !usedAgain(r.before.witnesses, r.fates, r.sharing)
}

// usedAgain reports whether a lost witness has left its number to another row: more rows have
// it than deletes would leave. Beside a witness that is intact, they have merely joined that one.
func usedAgain(witnesses []witness, fates []fate, sharing []int64) bool {
	gone, kept := map[int64]int64{}, map[int64]bool{}
	for i, w := range witnesses {
		switch fates[i] {
		case lost:
			gone[w.at]++
		case intact:
			kept[w.at] = true
		}
	}
	for i, w := range witnesses {
		if fates[i] == lost && !kept[w.at] && sharing[i] > w.rows-gone[w.at] {
			return true
		}
	}
	return false
}

// Progress returns where the next delta goes on, given how long the reading took: a row may have changed behind it meanwhile.
func (r *Reading) Progress(took time.Duration) Progress {
	if len(r.found) == 0 && r.Verdict() == Reload {
		return r.before // The witnesses' numbers may yet be given out again.
	}
	if len(r.found) == 0 {
		return Progress{Point: r.before.Point}
	}
	p := Progress{Point: r.Cursor.before(Point{r.found[0].at, true}, took.Truncate(time.Second))}
	if r.Verdict() == Continuous {
		p.Point = Later(p.Point, r.before.Point)
	}
	p.witnesses = r.found
	p = r.Trim(p)
	// Which of several rows with one cursor comes first is open, and an idle table should keep its token.
	unchanged := len(r.fates) > 0 && !slices.ContainsFunc(r.fates, func(f fate) bool { return f != intact })
	if unchanged && slices.EqualFunc(r.before.witnesses, p.witnesses, func(a, b witness) bool { return a.at == b.at && a.rows == b.rows }) {
		p.witnesses = r.before.witnesses
	}
	return p
}

// Trim leaves out the witnesses of a clock that lie before the lookback, which a delta need not read.
func (c *Cursor) Trim(p Progress) Progress {
	if !c.isCounter(p.Point) {
		p.witnesses = slices.DeleteFunc(slices.Clone(p.witnesses), func(w witness) bool { return w.at < c.Back(p.Point).value })
	}
	return p
}

// isCounter reports whether a point is a number that spells no time.
func (c *Cursor) isCounter(p Point) bool { return c.numeric() && c.timeOf(p) == 0 }
