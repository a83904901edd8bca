package project

// Policy is the keys that anything runnable takes.
type Policy struct {
	Attempts
	// When `weir serve` runs it.
	Schedule *Schedule `json:"schedule,omitempty"`
	// Who is told how it went: one alert, or a list.
	Alerts []Alert `json:"alerts,omitempty"`
}

// RunPolicy returns p.
func (p *Policy) RunPolicy() *Policy { return p }

// Attempts is how often and how long something is tried.
type Attempts struct {
	// Tries again after a failure.
	Retry *Retry `json:"retry,omitempty"`
	// Fails an attempt that takes longer than this.
	Timeout Duration `json:"timeout,omitempty"`
}

// Retry is how a failure is tried again.
type Retry struct {
	// How many more attempts follow the first.
	Times int `json:"times" file:"required,short" range:"0,1000"`
	// The pause before each.
	Wait Duration `json:"wait" default:"10s"`
}

// Schedule is when something runs by itself. It has either Cron or Every.
type Schedule struct {
	// Minute, hour, day of the month, month and day of the week.
	Cron string `json:"cron,omitempty" file:"short"`
	// The time from one start to the next.
	Every Duration `json:"every,omitempty"`
	// A name such as Europe/Madrid; without it, settings.time_zone.
	TimeZone string `json:"time_zone,omitempty"`
	// The first day or moment at which it may run, such as 2026-01-31 or 2026-01-31 08:00.
	Start string `json:"start,omitempty"`
	// The last day or moment at which it may run.
	End string `json:"end,omitempty"`
	// Whether runs missed while the server was down are made up for by one run.
	CatchUp CatchUp `json:"catch_up" enum:"once,none" default:"once"`
}

// CatchUp is what becomes of runs that were missed.
type CatchUp string

// The values of CatchUp.
const (
	CatchUpOnce CatchUp = "once"
	CatchUpNone CatchUp = "none"
)

// Alert tells someone how runs go.
type Alert struct {
	// Which runs are reported. A continuing error is reported once, and once more when it is over.
	When When `json:"when" enum:"error,success,always" default:"error"`
	// Also reports when no run has succeeded for this long.
	StaleAfter Duration `json:"stale_after,omitempty"`
	Message
}

// When is which runs an alert reports.
type When string

// The values of When.
const (
	OnError   When = "error"
	OnSuccess When = "success"
	Always    When = "always"
)

// Message is an e-mail or a call of a webhook.
type Message struct {
	// The name of an smtp or http connection.
	Connection string `json:"connection" file:"required"`
	// The addresses to which an e-mail goes.
	To []string `json:"to,omitempty"`
	// The subject, with placeholders such as {{name}} and {{status}}.
	Subject string `json:"subject,omitempty"`
	// The text, with placeholders such as {{error}}.
	Body string `json:"body,omitempty"`
}
