package access

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

const (
	// freeFailures are answered at once. The wait after the next is firstWait, and doubles up to longestWait.
	freeFailures     = 5
	firstWait        = 500 * time.Millisecond
	longestWait      = time.Minute
	longestTokenWait = time.Second
	// forgetAfter is how long a failure counts.
	forgetAfter = 15 * time.Minute
	// maxFailing bounds the names and addresses that are kept track of.
	maxFailing = 100_000
)

// failures counts failed sign-ins by name and by address.
type failures struct {
	mu    sync.Mutex
	byKey map[string]failure
	swept time.Time
}

type failure struct {
	count int
	last  time.Time
}

func (f failure) wait(now time.Time) time.Duration {
	if f.count < freeFailures {
		return 0
	}
	return max(0, f.last.Add(min(firstWait<<min(f.count-freeFailures, 10), longestWait)).Sub(now))
}

// try returns how long an attempt has to wait. If not at all, or if it is known
// to have failed, it counts as a failure until undo is called, so that many at once gain nothing.
func (f *failures) try(failed bool, keys ...string) (wait time.Duration, undo func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.byKey == nil {
		f.byKey = map[string]failure{}
	}
	if now.Sub(f.swept) > longestWait {
		f.swept = now
		maps.DeleteFunc(f.byKey, func(_ string, old failure) bool { return now.Sub(old.last) > forgetAfter })
	}
	if len(f.byKey) >= maxFailing {
		return longestWait, nil
	}
	for _, key := range keys {
		wait = max(wait, f.byKey[key].wait(now))
	}
	if wait > 0 && !failed {
		return wait, nil
	}
	before := make([]failure, len(keys))
	for i, key := range keys {
		before[i] = f.byKey[key]
		f.byKey[key] = failure{before[i].count + 1, now}
	}
	return wait, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for i, key := range keys {
			f.byKey[key] = failure{max(0, f.byKey[key].count-1), before[i].last}
		}
	}
}

// network returns what one party can be assumed to hold: an IPv4 address, or 64 bits of IPv6.
func network(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil && ip.Unmap().Is6() {
		return netip.PrefixFrom(ip.WithZone(""), 64).Masked().String()
	}
	return address
}
