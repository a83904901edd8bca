package journal

import (
	"weir/internal/api"
	"weir/internal/ident"
)

// LastEnded is Last, of the runs that are over.
func (j *Journal) LastEnded(object ident.Name) (*api.Run, error) {
	return first(j.runs("object = ? and not open and "+counts+" order by id desc limit 1", key(object)))
}
