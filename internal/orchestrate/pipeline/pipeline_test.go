package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/ident"
	"weir/internal/definitions/lineage"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
)

// world is a plan whose flows are all behind, unless a test says otherwise.
type world struct {
	*Plan
	now      time.Time
	states   map[string]State
	requests []*Request
}

// newWorld takes lines such as "C: A B = 5s", for a view C that reads A and B and has a freshness. RF replicates t and u,
// OTHER replicates v, and a view whose name begins with X can't share a transaction.
func newWorld(t *testing.T, lines ...string) *world {
	yaml := `connections: {ERP: {type: postgres, url: "postgres://localhost/erp"}}
replication_flows:
  RF: {source: {connection: ERP}, objects: [t, u]}
  OTHER: {source: {connection: ERP}, objects: [v]}
transformation_flows:
  TF_LOG: {target: LOG, sql: u, load_type: initial_only, write: append}
views:
`
	for _, line := range lines {
		name, rest, _ := strings.Cut(line, ": ")
		reads, freshness, declared := strings.Cut(rest, " = ")
		if declared {
			reads += ", freshness: " + freshness
		}
		yaml += "  " + name + ": {persist: true, sql: " + reads + "}\n"
	}
	p, err := project.Parse(yaml, projecttest.Types...)
	require.NoError(t, err)
	links := map[project.Object]lineage.Links{}
	read := func(object project.Object, sql project.SQL) {
		var l lineage.Links
		for table := range strings.FieldsSeq(sql.Text) {
			l.Reads = append(l.Reads, lineage.Reference{Name: name(table)})
		}
		links[object] = l
	}
	read(p.TransformationFlows[0], p.TransformationFlows[0].SQL)
	for _, view := range p.Views {
		read(view, view.SQL)
	}
	g, err := lineage.Build(p, links, nil)
	require.NoError(t, err)
	alone := func(object project.Object) bool { return strings.HasPrefix(object.Head().Name.Name, "X") }
	return &world{Plan: Build(p, g, alone), now: time.Unix(1e9, 0), states: map[string]State{}}
}

func name(text string) ident.Name { return project.ParseName(text, project.DefaultSpace) }

func (w *world) flow(text string) *Flow { return w.Flow(name(text)) }

// round lets some time pass, and carries out what is due then. It returns the steps, as in "A B | C".
func (w *world) round(after time.Duration) string {
	w.now = w.now.Add(after)
	var steps []string
	for _, p := range w.Pipelines {
		flows, _ := p.Next(w.now, func(f *Flow) State {
			if state, ok := w.states[f.Name().Name]; ok {
				return state
			}
			return State{Behind: true}
		}, w.requests)
		for _, step := range Steps(flows) {
			var names []string
			for _, f := range step.Flows {
				names = append(names, f.Name().Name)
				f.Refreshed(f.took, true)
			}
			steps = append(steps, strings.Join(names, " "))
		}
	}
	return strings.Join(steps, " | ")
}

func never(*Flow) bool { return false }

func TestAGoalNeedsWhatIsUpstreamUpToAFlowThatAppends(t *testing.T) {
	w := newWorld(t, "A: t", "B: A LOG = 1m", "C: A = 5s", "UNUSED: t", "D: v = 1h")
	assert.Len(t, w.Pipelines, 2)
	assert.Nil(t, w.flow("UNUSED"))
	assert.Nil(t, w.flow("TF_LOG"))
	assert.Equal(t, &project.Demand{Freshness: 5 * time.Second, Targets: []ident.Name{name("t")}}, w.Demand(name("RF")))
	assert.Equal(t, []ident.Name{name("C")}, newWorld(t, "A: t = 5s", "C: A = 5s").Beyond(newWorld(t, "A: t = 1s", "C: A").Plan))
	assert.Equal(t, []ident.Name{name("RF")}, newWorld(t, "A: t u = 5s").Beyond(newWorld(t, "A: t = 5s").Plan))
}

func TestGoalsAreRefreshedAsOftenAsTheyNeedAndStricterOnesGoAlong(t *testing.T) {
	w := newWorld(t, "A: t", "B: A = 20s", "C: t = 20s", "D: A = 1m")
	assert.Equal(t, "A B C | D", w.round(0))
	assert.Empty(t, w.round(14*time.Second))
	assert.Equal(t, "A B C", w.round(time.Second))
	assert.Equal(t, "A B C", w.round(25*time.Second))
	assert.Equal(t, "A B C | D", w.round(5*time.Second))

	w.states = map[string]State{"A": {}, "B": {}, "C": {}, "D": {}}
	assert.Empty(t, w.round(time.Hour))
	w.states["B"] = State{Restless: true}
	assert.Equal(t, "A B C", w.round(0))
}

func TestATargetThatARefreshHasLeftOldFollowsItsSourcesAtOnce(t *testing.T) {
	w := newWorld(t, "A: t = 1m")
	w.round(0)
	old := w.now.Add(-50 * time.Second)
	w.states["A"] = State{Behind: true, AsOf: old, SourcesAsOf: old.Add(time.Second)}
	assert.Empty(t, w.round(time.Second))
	w.states["A"] = State{Behind: true, AsOf: old, SourcesAsOf: w.now}
	assert.Equal(t, "A", w.round(time.Second))
}

func TestATargetThatHasNeverBeenCompleteFollowsItsSourcesAtOnce(t *testing.T) {
	w := newWorld(t, "A: t = 10m")
	w.round(0)
	w.states["A"] = State{Behind: true}
	assert.Empty(t, w.round(time.Second))
	w.states["A"] = State{Behind: true, SourcesAsOf: w.now}
	assert.Equal(t, "A", w.round(time.Second))
}

func TestASlowFlowIsSetApartWithWhatOnlyItsGoalsNeed(t *testing.T) {
	w := newWorld(t, "A: t", "QUICK: A = 0s", "B: t", "SLOW: A", "TOP: SLOW B = 0s")
	assert.Equal(t, "A QUICK B SLOW TOP", w.round(0))
	assert.Equal(t, forever, w.flow("A").Limit(), "all need it")
	assert.Equal(t, LeastPatience, w.flow("SLOW").Limit())
	w.flow("SLOW").Overran(LeastPatience, never)
	assert.Equal(t, "A QUICK | B SLOW TOP", w.round(0))
	w.states["SLOW"] = State{BusySince: w.now}
	assert.Equal(t, "A QUICK", w.round(time.Minute))

	clear(w.states)
	w.flow("SLOW").Refreshed(time.Millisecond, true)
	assert.Equal(t, "A QUICK B SLOW TOP", w.round(0))
}

func TestAGoalAboveTwoSlowFlowsGetsItsTurn(t *testing.T) {
	w := newWorld(t, "S: t = 0s", "SLOWER: t = 0s", "TOP: S SLOWER = 0s")
	w.flow("S").Overran(3*time.Second, never)
	w.flow("SLOWER").Overran(time.Minute, never)
	w.states["SLOWER"] = State{BusySince: w.now}
	assert.Equal(t, "S", w.round(time.Second))
	w.states = map[string]State{"S": {BusySince: w.now}}
	assert.Empty(t, w.round(time.Second))
	clear(w.states)
	assert.Equal(t, "S | SLOWER TOP", w.round(time.Second))
}

func TestAFailingFlowIsTriedAgainApartAndEverMoreSlowly(t *testing.T) {
	w := newWorld(t, "A: t = 0s", "B: t", "BAD: t", "TOP: B BAD = 0s")
	w.flow("BAD").Failed(w.now, 0, assert.AnError)
	w.flow("BAD").Failed(w.now, 0, assert.AnError)
	assert.Equal(t, "A", w.round(time.Second))
	assert.Equal(t, "A | B BAD TOP", w.round(time.Second))
	assert.Equal(t, "A B BAD TOP", w.round(0))
}

func TestFlowsThatChangeTogetherWaitForOneThatIsAboutToAttend(t *testing.T) {
	w := newWorld(t, "A: t = 0s", "B: t = 0s")
	w.states["B"] = State{Absent: true, Expected: true}
	assert.Empty(t, w.round(0))
	w.states["B"] = State{Absent: true}
	assert.Equal(t, "A", w.round(0))
}

func TestARequestBringsAlongWhatMustAgree(t *testing.T) {
	w := newWorld(t, "A: t", "B: t", "TOP: A B = 1h")
	w.round(0)
	w.requests = []*Request{{Flows: []*Flow{w.flow("A")}}}
	assert.Equal(t, "A B TOP", w.round(0))
	w.states["B"] = State{Absent: true}
	assert.Equal(t, "A", w.round(0))
	w.requests = []*Request{{Flows: []*Flow{w.flow("TOP")}}}
	assert.Empty(t, w.round(0))
}

func TestAsFewFlowsAsPossibleCommitBeforeOneThatIsAlone(t *testing.T) {
	w := newWorld(t, "A: t", "B: t", "X: A", "TOP: B X = 0s")
	assert.Equal(t, "A | B TOP | X", w.round(0))
	steps := Steps(w.Pipelines[0].flows)
	assert.Equal(t, []*Step{steps[2]}, steps[1].After)
	assert.Empty(t, w.round(leastPause/2))
}
