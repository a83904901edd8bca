package connector

import (
	"cmp"

	"weir/internal/change"
)

// Watched returns the rows, and notes an error of their own apart from Emit's, so that a target can pass it on as it is.
func (rows Rows) Watched(own *error) Rows {
	return func(emit Emit) error {
		var ofTarget error
		err := rows(func(batch *change.Batch) error {
			ofTarget = emit(batch)
			return ofTarget
		})
		if ofTarget == nil {
			*own = err
		}
		return cmp.Or(ofTarget, err)
	}
}
