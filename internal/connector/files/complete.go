package files

import (
	"context"
	"fmt"
	"time"

	"weir/internal/fault"
	"weir/internal/files/storage"
)

const (
	defaultSettle = time.Second
	// longestWait is how long a run waits for a file to stop changing. After that, it leaves the file to the next run.
	longestWait = 3 * time.Second
	// abandonedAfter is how long a file may be open for writing, yet unchanged, before it counts as complete.
	abandonedAfter = time.Minute
)

// listComplete returns the object's files that are whole, and those that are still being written. Files in held are known to be whole.
func (o *object) listComplete(ctx context.Context, v *listingCache, held fileSet) (whole, busy []storage.Entry, _ error) {
	entries, within, err := o.match(ctx, v)
	if err != nil || o.folder.Atomic() {
		return entries, nil, err
	}
	first, _ := v.list(ctx, within, time.Time{}) // match has made it
	var wait time.Duration
	for _, entry := range entries {
		if rest := o.settleTimeLeft(entry, first.at); rest <= longestWait && !held.has(entry) {
			wait = max(wait, rest)
		}
	}
	second, err := v.list(ctx, within, first.at.Add(wait))
	for _, entry := range entries {
		now, _ := second.find(entry.Name)
		writing := versionOf(now) != versionOf(entry) || o.settleTimeLeft(entry, first.at) > longestWait || time.Since(entry.Modified) < abandonedAfter && o.folder.HeldOpen(entry.Name)
		if writing && !held.has(entry) {
			busy = append(busy, entry)
		} else {
			whole = append(whole, entry)
		}
	}
	return whole, busy, err
}

// settleTimeLeft returns how much longer a listed file has to stay unchanged to count as complete.
func (o *object) settleTimeLeft(entry storage.Entry, listed time.Time) time.Duration {
	settle := defaultSettle
	if o.input.Settle != nil {
		settle = o.input.Settle.Std()
	}
	if settle > 0 && entry.Modified.Nanosecond() == 0 {
		settle += time.Second // The time is cut to whole seconds.
	}
	return min(settle, settle-listed.Sub(entry.Modified))
}

func notWhole(entries []storage.Entry) error {
	return fault.New("%s", stillWritten(entries)).Fix("run again when the file is complete")
}

func stillWritten(entries []storage.Entry) string {
	if len(entries) > 1 {
		return fmt.Sprintf("%s and %d more are still being written", entries[0].Name, len(entries)-1)
	}
	return entries[0].Name + " is still being written"
}
