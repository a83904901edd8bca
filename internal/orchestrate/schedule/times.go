package schedule

import (
	"time"

	"weir/internal/project"
)

const (
	day      = 24 * time.Hour
	allHours = 1<<24 - 1
)

// Next returns the first moment after the given one at which a schedule is
// due, in its own time zone, or the zero time if there is none.
func Next(t project.Timing, after time.Time) time.Time {
	if t.Cron == nil && t.Every == 0 {
		return time.Time{}
	}
	if after.Before(t.Start) {
		after = t.Start.Add(-time.Nanosecond)
	}
	next := nextEvery
	if t.Cron != nil {
		next = nextCron
	}
	due := next(t, after.In(t.Zone))
	if !t.End.IsZero() && due.After(t.End) {
		return time.Time{}
	}
	return due
}

// List returns the first count moments after the given one at which a schedule is due.
func List(t project.Timing, after time.Time, count int) []time.Time {
	times := []time.Time{}
	// RFC 3339 has no later years.
	for at := Next(t, after); len(times) < count && !at.IsZero() && at.Year() <= 9999; at = Next(t, at) {
		times = append(times, at)
	}
	return times
}

// nextCron runs a time of day once on the night that the clock shows it twice.
// A schedule for every hour goes on through that night as through any other.
func nextCron(t project.Timing, after time.Time) time.Time {
	spec := *t.Cron
	spec.Location = t.Zone
	for {
		after = spec.Next(after)
		if after.IsZero() || spec.Hour&allHours == allHours || !repeats(after) {
			return after
		}
	}
}

// repeats reports whether the clock has shown this time before, and was then set back.
func repeats(t time.Time) bool {
	change, _ := t.ZoneBounds()
	_, was := change.Add(-time.Second).Zone()
	_, is := t.Zone()
	return !change.IsZero() && t.Sub(change) < time.Duration(was-is)*time.Second
}

// nextEvery counts from the start, or else from a Monday's midnight, so that
// the times depend neither on the deploy nor on how long runs take. Whole days
// are those of the calendar, and keep the time of day when clocks change.
func nextEvery(t project.Timing, after time.Time) time.Time {
	origin := t.Start.In(t.Zone)
	if t.Start.IsZero() {
		origin = time.Date(2001, time.January, 1, 0, 0, 0, 0, t.Zone)
	}
	// Milliseconds, because a Duration spans only three centuries.
	every := t.Every.Milliseconds()
	for n := (after.UnixMilli()-origin.UnixMilli())/every - 1; ; n++ {
		due := time.UnixMilli(origin.UnixMilli() + n*every).In(t.Zone)
		if t.Every%day == 0 {
			due = addDays(origin, int(n)*int(t.Every/day))
		}
		if due.After(after) {
			return due
		}
	}
}

// addDays moves a time of day that the clock skips forward, as cron does.
// AddDate moves it back in some zones.
func addDays(t time.Time, days int) time.Time {
	wall := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	moved := t.AddDate(0, 0, days)
	return moved.Add(max(wall(t).AddDate(0, 0, days).Sub(wall(moved)), 0))
}
