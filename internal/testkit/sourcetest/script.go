// Package sourcetest helps to test a source without its server. A Script answers
// the source's queries, and a Sink records what its stream sends.
package sourcetest

import (
	"context"
	"slices"
	"strings"
	"sync"
)

// Script answers each query by the last rule whose fragment occurs in it, and with no rows if there is none.
// It reads all white space in a query as one blank. Its methods may be called concurrently.
type Script struct {
	mu      sync.Mutex
	rules   []rule
	queries []string
}

type rule struct {
	fragment string
	rows     []string
	err      error
}

// On answers the queries that contain a fragment. Each row has bars between its values.
func (s *Script) On(fragment string, rows ...string) { s.add(rule{fragment: fragment, rows: rows}) }

// Fail answers the queries that contain a fragment with an error.
func (s *Script) Fail(fragment string, err error) { s.add(rule{fragment: fragment, err: err}) }

func (s *Script) add(r rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, r)
}

// Query records a query and answers it.
func (s *Script) Query(_ context.Context, query string) (rows [][]string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query = OneLine(query)
	s.queries = append(s.queries, query)
	for _, r := range slices.Backward(s.rules) {
		if !strings.Contains(query, r.fragment) {
			continue
		}
		for _, row := range r.rows {
			rows = append(rows, strings.Split(row, "|"))
		}
		return rows, r.err
	}
	return nil, nil
}

// Received returns the queries so far that contain a fragment.
func (s *Script) Received(fragment string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.queries), func(query string) bool { return !strings.Contains(query, fragment) })
}

// OneLine joins statements, and replaces each run of white space with one blank.
func OneLine(statements ...string) string {
	return strings.Join(strings.Fields(strings.Join(statements, "; ")), " ")
}
