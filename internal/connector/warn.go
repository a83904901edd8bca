package connector

import (
	"context"
	"sync"
)

type warnKey struct{}

// WithWarnings returns a context in which each different warning reaches warn once.
func WithWarnings(ctx context.Context, warn func(message string)) context.Context {
	var said sync.Map
	return context.WithValue(ctx, warnKey{}, func(message string) {
		if _, again := said.LoadOrStore(message, true); !again {
			warn(message)
		}
	})
}

// Warn tells the user of something that only reading a table's rows has shown.
func Warn(ctx context.Context, message string) {
	if warn, ok := ctx.Value(warnKey{}).(func(string)); ok {
		warn(message)
	}
}
