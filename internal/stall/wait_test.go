package stall

import (
	"testing"
	"time"
)

type lastWaits []Wait

func (l *lastWaits) Waiting(waits []Wait) { *l = waits }
func (*lastWaits) Note(string)            {}

func TestAWaitKeepsItsStartUntilItIsOver(t *testing.T) {
	var heard lastWaits
	b := waitListOf(WithListener(t.Context(), &heard))
	first, later := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for _, step := range []struct {
		name, owner string
		wait        Wait
		want        time.Time
	}{
		{"it begins", "a", Wait{"a lock", first}, first},
		{"another connection joins", "b", Wait{"a lock", later}, first},
		{"the first gives up", "a", Wait{}, first},
		{"the other gives up", "b", Wait{}, time.Time{}},
		{"it is tried again", "c", Wait{"a lock", time.Now()}, first},
		{"it is over", "c", Wait{}, time.Time{}},
		{"the same comes much later", "c", Wait{"a lock", later}, later},
	} {
		b.set(step.owner, step.wait)
		var since time.Time
		if len(heard) > 0 {
			since = heard[0].Since
		}
		if len(heard) > 1 || !since.Equal(step.want) {
			t.Errorf("%s: the waits are %v, want one since %v", step.name, heard, step.want)
		}
	}
}
