package transform

import (
	"errors"

	"weir/internal/sql/duck"
)

// fallback is a plainer way to run, after one has failed. The zero value leaves the choice to the run.
type fallback struct {
	// reason is that for a full run.
	reason        string
	withoutStages bool
	// costly is the change, as decision.changed, that has taken too long to follow.
	costly map[string]int64
}

// ownSQLError is a failure of SQL that weir has derived from the query. That SQL may try a cast on a row
// which the query itself would have filtered out, so only the query as it stands can tell whether it fails.
type ownSQLError struct {
	error
	next fallback
}

func (e ownSQLError) Unwrap() error { return e.error }

func incrementalFailed(err error) error {
	return ownSQLError{err, fallback{reason: "the incremental SQL failed (" + err.Error() + ")"}}
}

func stagesFailed(err error) error {
	return ownSQLError{err, fallback{reason: "the SQL of a hidden stage failed (" + err.Error() + ")", withoutStages: true}}
}

var errTooSlow = errors.New("following the change took several times as long as a full run")

// blame passes an error of DuckDB's through failed, which names the SQL that has caused it.
func (w *boundFlow) blame(failed func(error) error, err error) error {
	if _, ok := errors.AsType[*duck.Error](err); ok {
		return failed(w.bound.Explain(err))
	}
	return err
}

// withFallback tries again as long as weir's own SQL fails. Each fallback uses less of that, and the last one none.
func withFallback(try func(fallback) error) error {
	var f fallback
	for {
		err := try(f)
		failure, ok := errors.AsType[ownSQLError](err)
		if !ok {
			return err
		}
		f = failure.next
	}
}
