package project

import "time"

// DeclaredSettings is the settings as typed, ${VAR} and all.
type DeclaredSettings struct {
	// The time zone of SQL and of schedules, such as Europe/Madrid. The default is UTC.
	TimeZone string `json:"time_zone,omitempty"`
	// The most memory that the warehouse takes, such as 2GB.
	MemoryLimit string `json:"memory_limit,omitempty"`
	// The most transfer threads of all replication flows together. The default is 80.
	MaxThreads string `json:"max_threads,omitempty"`
	// The secret under which columns are masked.
	MaskKey string `json:"mask_key,omitempty"`
	// How long runs and their logs are kept. The default is 90d.
	KeepRuns string `json:"keep_runs,omitempty"`
}

// Settings is the values of the settings, but for the secret one: see Project.MaskKey.
type Settings struct {
	TimeZone *time.Location
	// MemoryLimit is in bytes, or 0 where the files set none.
	MemoryLimit int64
	MaxThreads  int
	KeepRuns    time.Duration
}
