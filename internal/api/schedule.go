package api

// Schedules is the part of the Service that shows and pauses schedules.
type Schedules interface{}
