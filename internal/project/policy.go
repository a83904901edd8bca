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

// Alert tells someone how runs go.
type Alert struct {
	// Which runs are reported. A continuing error is reported once, and once more when it is over.
	When When `json:"when" enum:"error,success,always" default:"error"`
	// Also reports when no run has succeeded for this long, or when the lag is longer of a replication flow or of what is kept fresh. Without it, an object with a freshness reports when it is late.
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
