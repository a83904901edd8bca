package journal

import (
	"time"

	"weir/internal/api"
	"weir/internal/ident"
)

// LastScheduled returns when a schedule last triggered a run of an object, or
// the zero time if it has not done so since the given one.
func (j *Journal) LastScheduled(object ident.Name, since time.Time) (time.Time, error) {
	run, err := first(j.runs("object = ? and started >= ? and run ->> 'trigger' = ? order by id desc limit 1",
		key(object), since.UnixMilli(), api.BySchedule))
	if run == nil {
		return time.Time{}, err
	}
	return run.StartedAt, err
}
