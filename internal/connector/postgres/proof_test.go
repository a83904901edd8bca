package postgres

import (
	"maps"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
)

func TestWhetherALogIsTheOneThatWasRead(t *testing.T) {
	const slot = 100
	for name, c := range map[string]struct {
		last, found logMarker
		want        bool
	}{
		"the last commit is there":             {logMarker{150, 7}, logMarker{150, 7}, true},
		"another commit is in its place":       {logMarker{150, 7}, logMarker{150, 8}, false},
		"only an earlier commit is there":      {logMarker{150, 7}, logMarker{120, 6}, false},
		"a commit follows that was never seen": {logMarker{150, 7}, logMarker{160, 9}, false},
		"no commit is there":                   {logMarker{150, 7}, logMarker{}, false},
		"the slot is at the last commit":       {logMarker{slot, 7}, logMarker{}, true},
		"the slot is past the last commit":     {logMarker{90, 7}, logMarker{}, true},
		"a commit where there was none":        {logMarker{90, 7}, logMarker{120, 8}, false},
		"nothing since the slot was made":      {logMarker{end: slot}, logMarker{}, true},
		"a stretch that was never read":        {logMarker{end: 150}, logMarker{}, false},
	} {
		d := checkpointCheck{proof: proof{last: c.last}, found: c.found}
		if got := d.holds(slot); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhereTimelinesEnd(t *testing.T) {
	type ends = map[uint32]change.Position
	for name, c := range map[string]struct {
		history string
		want    ends
	}{
		"none":                     {"", ends{}},
		"one failover":             {"1\t0/3000158\tno recovery target specified\n", ends{1: 0x3000158}},
		"a timeline was abandoned": {"1\t0/30\tbefore transaction 7\n\n3\t2/A0\tat restore point \"x\"", ends{1: 0x30, 3: 2<<32 + 0xA0}},
		"comments":                 {"# 0/10 by hand\n  # 2 0/20\n1 0/30\n", ends{1: 0x30}},
		"damaged lines":            {"1\n2 nowhere\n", ends{}},
	} {
		got := ends{}
		addTimelineEnds(got, c.history)
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAProofIsReadAsItWasSaved(t *testing.T) {
	saved := proof{server{system: 1<<63 + 5, timeline: 2, started: 1767225600000000}, logMarker{150, 7}}
	if got, ok := proofOf(connector.Checkpoint{Position: 200, Proof: saved.String()}); !ok || got != saved {
		t.Errorf("got %v, want %v", got, saved)
	}
	if got, ok := proofOf(connector.Checkpoint{Position: 200}); ok || got != (proof{last: logMarker{end: 200}}) {
		t.Errorf("a position without a proof has %v", got)
	}
}
