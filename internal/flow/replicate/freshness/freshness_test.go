package freshness

import (
	"testing"
	"time"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// at returns the nth second of a day, or for 0 the zero time.
func at(n int) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Date(2026, 1, 31, 0, 0, n, 0, time.UTC)
}

func TestAHeadCountsOnceItIsReached(t *testing.T) {
	var h Stream
	for i, step := range []struct {
		head  *Head
		reach change.Position
		want  int
	}{
		{head: &Head{100, at(1)}, want: 0},
		{head: &Head{200, at(2)}, want: 0},
		{reach: 99, want: 0},
		{reach: 150, want: 1},
		{head: &Head{200, at(3)}, want: 1},
		{reach: 200, want: 3},
		{head: &Head{200, at(4)}, want: 4}, // The source is idle.
		{head: &Head{201, at(5)}, want: 4}, // The stream is stuck.
		{head: &Head{201, at(6)}, want: 4},
		{reach: 300, want: 6},
	} {
		if step.head != nil {
			h.AddHead(*step.head)
		}
		h.Advance(step.reach)
		if !h.AsOf.Equal(at(step.want)) {
			t.Fatalf("step %d: got %v, want %v", i, h.AsOf, at(step.want))
		}
	}
}

func TestAStreamThatIsFarBehindKeepsFewHeads(t *testing.T) {
	const seconds = 20 * maxHeads
	var h Stream
	for n := 1; n <= seconds; n++ {
		h.AddHead(Head{change.Position(n), at(n)})
	}
	if len(h.ahead) > maxHeads {
		t.Errorf("it has %d", len(h.ahead))
	}
	for n := 1; n <= seconds; n++ {
		h.Advance(change.Position(n))
		if h.AsOf.IsZero() || h.AsOf.After(at(n)) {
			t.Fatalf("at position %d it claims %v", n, h.AsOf)
		}
	}
	if !h.AsOf.Equal(at(seconds)) {
		t.Errorf("at the end it claims %v", h.AsOf)
	}
}

func TestABufferedWriteCountsOnceItIsMerged(t *testing.T) {
	var m Table
	expect := func(when string, want int) {
		t.Helper()
		if !m.AsOf.Equal(at(want)) {
			t.Fatalf("%s: got %v, want %v", when, m.AsOf, at(want))
		}
	}
	m = m.complete(at(1), 10)
	expect("after the load", 0)
	m = m.merged(m, 10)
	expect("after its merge", 1)
	m = m.complete(at(2), 10)
	expect("while nothing changes", 2)
	m = m.complete(at(3), 11)
	expect("after a write", 2)

	before := m
	m = m.complete(at(4), 12).merged(before, 11)
	expect("after a merge that another write has overtaken", 3)
	m = m.merged(m, 13).complete(at(5), 13)
	expect("after a merge that was quicker than the note of its write", 5)
}

func TestFreshnessIsSavedOnlyWhenItHasMovedFar(t *testing.T) {
	s, err := store.Open(t.Context(), "", store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	table := ident.Name{Space: "main", Name: "t"}
	read := func() (ms *Flow) {
		t.Helper()
		err := s.View(t.Context(), func(tx *store.Tx) (err error) {
			ms, err = new(Flows).Of(tx, "rf")
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return ms
	}
	running := read()
	for _, step := range []struct {
		known int
		slack time.Duration
		saved int
	}{{1, IdleSlack, 1}, {2, IdleSlack, 1}, {61, IdleSlack, 1}, {62, IdleSlack, 62}, {68, BusySlack, 68}, {69, 0, 69}} {
		running.Complete(table, at(step.known), 0)
		if err := running.Save(t.Context(), s, step.slack); err != nil {
			t.Fatal(err)
		}
		if got := read().Table(table).AsOf; !got.Equal(at(step.saved)) {
			t.Errorf("at second %d the store has %v, want %v", step.known, got, at(step.saved))
		}
	}
}
