package odata

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

const probesAtOnce = 4

func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	return s.Interpret(ctx, refs, make([]project.Input, len(refs)), make([]connector.Known, len(refs)))
}

// Interpret is like Describe, but does not ask whether a set tracks changes if that set has already given a token.
func (s *source) Interpret(ctx context.Context, refs []connector.Ref, _ []project.Input, known []connector.Known) ([]connector.Table, error) {
	services := map[string]*service{}
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		if services[ref.Container] == nil {
			var err error
			if services[ref.Container], err = s.service(ctx, ref.Container, false); err != nil {
				return nil, err
			}
		}
		tables[i] = services[ref.Container].describe(ref)
	}
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for i := range tables {
		if table := &tables[i]; table.Problem == nil {
			probes.Go(func() error {
				tracks, err := s.tracks(ctx, setOf(*table), known[i].Token)
				table.Methods = []connector.Method{connector.Log, connector.Cursor, connector.Compare}
				if !tracks {
					table.Methods = table.Methods[1:]
				}
				return err
			})
		}
	}
	return tables, probes.Wait()
}

func (s *service) describe(ref connector.Ref) connector.Table {
	table := connector.Table{Ref: ref}
	declared := s.sets[ref.Name]
	if declared == nil {
		table.Problem = fault.New("the service %s has no entity set %s", s.root.Path, ref.Name).Fix("`weir browse` lists the containers, and the sets of each")
		return table
	}
	set, err := declared.withColumns()
	table.Problem = err
	if err != nil {
		return table
	}
	for _, p := range set.properties {
		table.Columns = append(table.Columns, p.Column)
	}
	for _, p := range set.properties {
		field := strings.Join(p.path, "_")
		if field != p.Column.Name {
			table.Renamed(field, p.Column.Name)
		}
	}
	table.Key, table.Private = set.usableKey(), set
	return table
}

// tracks reports whether a set tracks changes. Where V4 metadata is silent, it
// asks for one row with tracking. It never does in V2, where that may end a subscription.
func (s *source) tracks(ctx context.Context, set *set, token string) (bool, error) {
	if _, err := s.parseDeltaState(set, token); err == nil && set.tracking == "" {
		return true, nil
	}
	if set.tracking != "" || !set.v4 {
		return set.tracking == "true", nil
	}
	address := set.address("$top=1")
	if tracks, asked := s.probed.Load(address.Path); asked {
		return tracks.(bool), nil
	}
	enough := errors.New("the service ignores $top")
	rows := 0
	p, err := s.newFeed(set.service, true).page(ctx, address, func() error {
		rows++
		if rows > pageRows {
			return enough
		}
		return nil
	})
	// A set that can't be read at all fails later, when it is read, so that it does not fail the others.
	if ctx.Err() != nil || fault.KindOf(err) == fault.Transient && !hasStatus(err, 500) {
		return false, err
	}
	tracks := p.tracked || p.delta != nil
	s.probed.Store(address.Path, tracks)
	return tracks, nil
}
