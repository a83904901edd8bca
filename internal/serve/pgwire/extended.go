package pgwire

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/warehouse/query"
)

// What a session may keep at once.
const (
	maxStatements     = 10_000
	maxStatementBytes = 32 << 20
	maxPortals        = 64
)

func (s *session) parse(ctx context.Context, m *pgproto3.Parse) error {
	texts, err := split(m.Query)
	if err != nil {
		return err
	}
	kept := len(m.Query)
	for _, st := range s.statements {
		kept += len(st.sql) + 4*len(st.parameters)
	}
	switch {
	case len(texts) > 1:
		return refuse(syntaxError, "cannot insert multiple commands into a prepared statement", "")
	case m.Name != "" && s.statements[m.Name] != nil:
		return refuse(duplicateStatement, fmt.Sprintf("prepared statement %q already exists", m.Name), "")
	case len(s.statements) >= maxStatements || kept > maxStatementBytes || len(m.Name) > maxNameBytes:
		return refuse(limitExceeded, fmt.Sprintf("a connection may prepare %d statements, of %d MiB in all", maxStatements, maxStatementBytes>>20), "close some")
	}
	st := s.classify(append(texts, "")[0])
	st.parameters = append(m.ParameterOIDs, make([]uint32, max(0, st.highest-len(m.ParameterOIDs)))...)
	if err := s.infer(ctx, st); err != nil {
		return err
	}
	s.statements[m.Name] = st
	s.send(&pgproto3.ParseComplete{})
	return nil
}

// infer finds the types of the parameters that the client left open.
func (s *session) infer(ctx context.Context, st *statement) error {
	open := func(oid uint32) bool { return oid == 0 || oid == pgtype.UnknownOID }
	if st.control != nil || !slices.ContainsFunc(st.parameters, open) {
		return nil
	}
	return s.inspect(ctx, st, nil, func(ctx context.Context, tx *query.Session, statement query.Statement) error {
		var lists map[int]bool
		statement.SQL, lists = withoutLists(statement.SQL)
		types, err := tx.Infer(ctx, statement, len(st.parameters))
		for i, t := range types {
			if lists[i+1] {
				t = cmp.Or(t, change.Varchar) + "[]"
			}
			if open(st.parameters[i]) {
				st.parameters[i] = parameterOID(t)
			}
		}
		return err
	})
}

func (s *session) inspect(ctx context.Context, st *statement, arguments []string, work func(context.Context, *query.Session, query.Statement) error) error {
	if s.failed {
		return errFailed
	}
	t, err := s.task(ctx, st, arguments, false)
	if err != nil {
		return err
	}
	return t.do(ctx, func(ctx context.Context, tx *query.Session) error { return work(ctx, tx, t.Statement) })
}

func (s *session) statement(name string) (*statement, error) {
	if st := s.statements[name]; st != nil {
		return st, nil
	}
	return nil, refuse(noSuchStatement, fmt.Sprintf("prepared statement %.100q does not exist", name), "")
}

func (s *session) portal(name string) (*portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, refuse(noSuchPortal, fmt.Sprintf("portal %.100q does not exist", name), "")
}

func (s *session) bind(m *pgproto3.Bind) error {
	st, err := s.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if len(m.Parameters) != len(st.parameters) || len(m.ParameterFormatCodes) > 1 && len(m.ParameterFormatCodes) != len(m.Parameters) {
		return refuse(protocolViolation, fmt.Sprintf("the statement takes %s, and got %d", render.Count(len(st.parameters), "parameter"), len(m.Parameters)), "")
	}
	p := &portal{statement: st, formats: m.ResultFormatCodes, arguments: make([]string, len(m.Parameters))}
	for i, value := range m.Parameters {
		if p.arguments[i], err = constant(st.parameters[i], isBinary(m.ParameterFormatCodes, i), value); err != nil {
			return refuse(invalidText, fmt.Sprintf("parameter $%d: %v", i+1, err), "")
		}
	}
	if err = s.addPortal(m.DestinationPortal, p); err == nil {
		s.send(&pgproto3.BindComplete{})
	}
	return err
}

// isBinary reads a list of formats, which has none, one for all, or one for each.
func isBinary(formats []int16, i int) bool {
	return len(formats) > 0 && formats[min(i, len(formats)-1)] == pgproto3.BinaryFormat
}

func (s *session) addPortal(name string, p *portal) error {
	switch old := s.portals[name]; {
	case old != nil && name != "":
		return refuse(duplicatePortal, fmt.Sprintf("portal %.100q already exists", name), "")
	case old != nil:
		s.closePortal(name)
	case len(s.portals) >= maxPortals:
		return refuse(limitExceeded, fmt.Sprintf("a connection may have %d cursors open", maxPortals), "close some")
	}
	s.portals[name] = p
	return nil
}

func (s *session) describe(ctx context.Context, m *pgproto3.Describe) error {
	if m.ObjectType == 'P' {
		p, err := s.portal(m.Name)
		if err != nil {
			return err
		}
		return s.describePortal(ctx, p, false)
	}
	st, err := s.statement(m.Name)
	if err != nil {
		return err
	}
	placeholders := make([]string, len(st.parameters))
	for i, oid := range st.parameters {
		placeholders[i] = placeholder(oid)
	}
	if st.described, err = s.resultColumns(ctx, st, placeholders); err != nil {
		return err
	}
	s.send(&pgproto3.ParameterDescription{ParameterOIDs: st.parameters})
	s.sendDescription(st.described, nil)
	return nil
}

func (s *session) execute(ctx context.Context, m *pgproto3.Execute) error {
	p, err := s.portal(m.Portal)
	if err != nil {
		return err
	}
	return s.run(ctx, p, int64(max(0, int32(m.MaxRows))))
}

func (s *session) close(m *pgproto3.Close) {
	if m.ObjectType == 'S' {
		delete(s.statements, m.Name)
	} else {
		s.closePortal(m.Name)
	}
	s.send(&pgproto3.CloseComplete{})
}

func (s *session) closePortal(name string) {
	if p := s.portals[name]; p != nil {
		if s.held != nil { // Interrupting a query would end the transaction.
			_ = p.result.wait(s.ctx)
		}
		p.close()
		delete(s.portals, name)
	}
}

// closePortals keeps the cursors WITH HOLD, unless all is set.
func (s *session) closePortals(all bool) {
	for name, p := range s.portals {
		if all || !p.withHold {
			s.closePortal(name)
		}
	}
}
