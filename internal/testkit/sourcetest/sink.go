package sourcetest

import (
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/render"
)

// Rows collects rows as text, with bars between their values.
type Rows []string

// Emit is a connector.Emit.
func (r *Rows) Emit(batch *change.Batch) error {
	for row := range batch.Len() {
		*r = append(*r, line(batch.Vectors, row, nil))
	}
	return nil
}

// line writes a question mark for each column that has a 1 in unsent.
func line(vectors []change.Vector, row int, unsent []byte) string {
	values := make([]string, len(vectors))
	for i := range vectors {
		switch v := &vectors[i]; {
		case unsent != nil && unsent[i] == '1':
			values[i] = "?"
		case v.Null(row):
			values[i] = "NULL"
		default:
			values[i] = string(render.Text(v.Type)(nil, v, row))
		}
	}
	return strings.Join(values, "|")
}

// Sink is a connector.Sink and a connector.Rechecker, for a stream with one subscription.
type Sink struct {
	// Events are lines like "update 1|a|?", "truncate" and "fail: why". A question mark is a value that the log did not carry.
	Events []string
	// Last is the last commit, and Flushed is set if a flush has followed it.
	Last    connector.Commit
	Flushed bool
}

var opNames = map[change.Op]string{change.Insert: "insert", change.Update: "update", change.Delete: "delete", change.Vacate: "vacate"}

// Changes implements connector.Sink.
func (s *Sink) Changes(_ int, changes *change.Changes) error {
	width := len(changes.Vectors) - len(change.WithOps(nil))
	masks, ops := &changes.Vectors[width], &changes.Vectors[width+1]
	for row := range changes.Len() {
		var unsent []byte
		if !masks.Null(row) {
			unsent = masks.Bytes(row)
		}
		s.Events = append(s.Events, opNames[change.Op(ops.Int16(row))]+" "+line(changes.Vectors[:width], row, unsent))
	}
	return nil
}

// Truncate implements connector.Sink.
func (s *Sink) Truncate(int) error {
	s.Events = append(s.Events, "truncate")
	return nil
}

// Fail implements connector.Sink.
func (s *Sink) Fail(_ int, err error) error {
	s.Events = append(s.Events, "fail: "+err.Error())
	return nil
}

// Recheck implements connector.Rechecker.
func (s *Sink) Recheck(_ int, recheck connector.Recheck) error {
	s.Events = append(s.Events, fmt.Sprintf("recheck %v, nulled %v", recheck.Among, recheck.Nulled))
	return nil
}

// Commit implements connector.Sink.
func (s *Sink) Commit(commit connector.Commit) error {
	s.Last, s.Flushed = commit, false
	return nil
}

// Flush implements connector.Sink.
func (s *Sink) Flush() error {
	s.Flushed = true
	return nil
}
