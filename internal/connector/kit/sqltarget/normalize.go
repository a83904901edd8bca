package sqltarget

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// ProbePrefix starts the name of the table of a RoundTrip, which the system's source has to be able to read.
const ProbePrefix = ownPrefix + "probe_"

// fixedLength are the types of text that are padded with blanks, or stripped of them.
var fixedLength = []string{"char", "character", "nchar", "bpchar"}

// normalizes reports whether the column may give a value back in another spelling than it was written in.
func (f Field) normalizes() bool {
	switch f.Class {
	case Text:
		return f.From != change.UUID && slices.Contains(fixedLength, Parse(f.Declared).Name)
	case Other:
		return Parse(f.Declared).Name != ident.Fold(string(f.From))
	}
	return f.From == change.Varchar
}

// Normalizes implements connector.Normalizer.
func (t *Target) Normalizes(ctx context.Context, targetTable connector.TargetTable) (normalizes bool, err error) {
	err = t.withTable(ctx, targetTable, func(_ *session, t *table) error {
		normalizes = slices.ContainsFunc(t.fields, Field.normalizes)
		return nil
	})
	return normalizes, err
}

// RoundTrip implements connector.Normalizer. Its table is not temporary, since another connection reads it.
func (t *Target) RoundTrip(ctx context.Context, targetTable connector.TargetTable, rows connector.Rows, take func([]change.Column, connector.Rows) error) error {
	var probe connector.Table
	var ofSource error
	err := t.withTable(ctx, targetTable, func(s *session, t *table) error {
		probe = t.asSource(t.ownTable(ProbePrefix))
		if err := s.drop(probe.Ref); err != nil {
			return err
		}
		if err := s.run(fmt.Sprintf(s.Statements.Create, Quoted(probe.Ref), definitions(t.fields))); err != nil {
			return err
		}
		return s.insert(t, Quoted(probe.Ref), t.fields, rows.Watched(&ofSource))
	})
	if probe.Name == "" {
		return err
	}
	if err == nil {
		var columns []change.Column
		if columns, rows, err = t.rowsOf(ctx, probe, targetTable); err == nil {
			err = take(columns, rows)
		}
	}
	return cmp.Or(ofSource, err, t.borrow(ctx, func(s *session) error { return s.drop(probe.Ref) }))
}
