package api

import (
	"context"
	"time"

	"weir/internal/data/ident"
)

// Schedules is the part of the Service that shows and pauses schedules.
type Schedules interface {
	// Schedules lists those that are deployed, and then those that only the files have.
	Schedules(context.Context, Reading) ([]Schedule, error)
	// NextRuns returns when a schedule is due, as the next run would deploy it, and whether paused or not.
	NextRuns(context.Context, NextRunsRequest) ([]time.Time, error)
	// PauseSchedule pauses or resumes a schedule.
	PauseSchedule(context.Context, PauseScheduleRequest) (Schedule, error)
}

// Schedule is an object's schedule as it stands.
type Schedule struct {
	ident.Name
	Kind string `json:"kind"`
	// Status is Active, Paused, Ended or NotDeployed.
	Status Status `json:"status"`
	Paused bool   `json:"paused"`
	Cron   string `json:"cron,omitempty"`
	Every  string `json:"every,omitempty"`
	// OnChange are the tables, and After the objects, that start it too.
	OnChange []string `json:"on_change,omitempty"`
	After    []string `json:"after,omitempty"`
	TimeZone string   `json:"time_zone"`
	CatchUp  string   `json:"catch_up"`
	// NextRun is nil while it is paused, once it has ended, and if it has no times.
	NextRun *time.Time `json:"next_run"`
}

// Ended is the Status of a schedule that is past its end.
const Ended Status = "ended"

// NextRunsRequest asks for the first Count times after From.
type NextRunsRequest struct {
	Reading
	Name string `json:"name"`
	// From is a day or moment, in the schedule's time zone unless it has an offset. Empty is now.
	From  string `json:"from,omitempty"`
	Count int    `json:"count" default:"5"`
}

// PauseScheduleRequest says whether an object's schedule is to be paused.
type PauseScheduleRequest struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
}

// Access lets any holder answer, as it touches only the journal.
func (PauseScheduleRequest) Access() Access { return Access{Anyone: true} }
