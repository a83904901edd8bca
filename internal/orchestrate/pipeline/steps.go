package pipeline

import "slices"

// Step is the flows of a round that share a transaction, in dependency order, or one that is Alone.
type Step struct {
	Flows []*Flow
	// After are the steps that have to commit first.
	After []*Step
	// Slow is set if one of its flows is known to take long.
	Slow bool
}

// Steps divides the flows that Next has returned. A lane is one step, but for what must come before or after a flow that is Alone.
func Steps(flows []*Flow) []*Step {
	// A flow's depth counts those that are Alone below it in its lane. So each is refreshed as late as it can be, together with the most others.
	depth := map[*Flow]int{}
	for _, f := range slices.Backward(flows) {
		below := depth[f]
		if f.Alone {
			below++
		}
		for _, read := range f.Reads {
			if read.lane == f.lane {
				depth[read] = max(depth[read], below)
			}
		}
	}
	type place struct {
		lane  lane
		depth int
		alone *Flow
	}
	var steps []*Step
	byPlace, byFlow := map[place]*Step{}, map[*Flow]*Step{}
	for _, f := range flows {
		at := place{lane: f.lane, depth: depth[f]}
		if f.Alone {
			at.alone = f
		}
		step := byPlace[at]
		if step == nil {
			step = &Step{}
			byPlace[at], steps = step, append(steps, step)
		}
		step.Flows, step.Slow, byFlow[f] = append(step.Flows, f), step.Slow || f.slow || f.took > LeastPatience, step
		for _, read := range f.Reads {
			if before := byFlow[read]; before != nil && before != step && !slices.Contains(step.After, before) {
				step.After = append(step.After, before)
			}
		}
	}
	return steps
}
