package incremental

// The stages cut a plan into parts. A part is the nodes from one node down to the tables and stages that it reads.

// ObstacleError says why a part of a query has to be computed in full, however little has changed.
type ObstacleError struct{ Reason string }

func (e *ObstacleError) Error() string { return e.Reason }

// walkPart calls do on each node of a part, and on the stages in place of the nodes that they stand for.
func (r *run) walkPart(n node, do func(node)) {
	_, isScan := n.(*scan)
	if !r.staged(n) || isScan {
		do(n)
	}
	if r.staged(n) {
		for _, s := range n.base().stages {
			do(s)
		}
		return
	}
	for _, input := range n.base().inputs {
		r.walkPart(input, do)
	}
}

// size returns how many rows of tables, and of stages, a part reads.
func (r *run) size(n node) (tables, stages int64) {
	r.walkPart(n, func(n node) {
		switch n := n.(type) {
		case *scan:
			tables += r.sources[n.table.Key()].Rows
		case *stage:
			stages += r.tables[n.id].Rows
		}
	})
	return tables, stages
}

// touched reports whether anything that a part reads may have changed.
func (r *run) touched(n node) (touched bool) {
	r.walkPart(n, func(n node) {
		touched = touched || r.hasMoved(n.base().clockTerms)
		switch n := n.(type) {
		case *scan:
			touched = touched || r.sources[n.table.Key()].New != "" || n.capture != nil && !r.staged(n)
		case *stage:
			touched = touched || r.tables[n.id].patch != ""
		case *opaque:
			touched = touched || n.volatile
		}
	})
	return touched
}

// obstacle returns an ObstacleError if changes can't be followed through a part.
func (r *run) obstacle(n node) (err error) {
	r.walkPart(n, func(n node) {
		if reason := r.whyNotFollowed(n); err == nil && reason != "" {
			err = &ObstacleError{reason}
		}
	})
	return err
}

func (r *run) whyNotFollowed(n node) string {
	switch n := n.(type) {
	case *opaque:
		return n.why
	case *scan:
		if n.capture != nil && !r.staged(n) {
			return n.capture.Why
		}
	case *filter:
		if !isCorrelated(n) {
			return ""
		}
	}
	if r.hasMoved(n.base().clockTerms) {
		return "the date or time has changed, and the query uses it other than in a filter"
	}
	return ""
}
