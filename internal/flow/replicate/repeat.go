package replicate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/warehouse/store"
)

// mostRepeated bounds the changes that are saved with an intent, in bytes.
const mostRepeated = 16 << 20

// repetition is a delivery that a connector.PartialWriter may have taken in part. If the changes were only
// read again, a row that has come and gone since would not be among them, and stay in the target for good.
type repetition struct {
	// Rows is JSON: a list of values as text for each change. It is empty if there were too many.
	Rows  string `json:"rows,omitempty"`
	Count int64  `json:"count"`
	Exact bool   `json:"exact,omitempty"`
}

func withOp(columns []change.Column) []change.Column {
	return append(slices.Clone(columns), change.Column{Name: change.OpColumn, Type: change.SmallInt})
}

// repetitionOf returns nil where reading the changes again is sure to give each key that they have.
func (a *applier) repetitionOf(ctx context.Context, t *follower, d connector.Delivery) (*repetition, error) {
	if _, streams := a.plan.target.(connector.PartialWriter); !streams || len(d.Key) == 0 || !t.polled() && !t.source.coverage.LooseKey {
		return nil, nil
	}
	r := &repetition{Count: d.Count, Exact: d.Exact}
	if t.bytes > mostRepeated {
		return r, nil
	}
	var values []string
	for _, c := range withOp(d.Columns) {
		values = append(values, ident.Quote(c.Name)+"::varchar")
	}
	rows, err := a.session.Texts(ctx, "select to_json(list(["+strings.Join(values, ", ")+"] order by rowid)) from "+t.packed())
	if err == nil {
		r.Rows = rows[0]
	}
	return r, err
}

// repeat sends an intent's changes again, under the same numbers, and reports whether the target has them now.
func (p *plan) repeat(ctx context.Context, tx *store.Tx, in *intent) (bool, error) {
	if connection, _ := in.Target.Place(); in.Repeat == nil || in.Repeat.Rows == "" || ident.Fold(connection) != ident.Fold(p.Target.Connection) {
		return false, nil
	}
	d := connector.Delivery{TargetTable: destination(p.Target.Output, p.controls, in.Target, in.Schema), Count: in.Repeat.Count, Exact: in.Repeat.Exact}
	d.Sequence, d.Written = in.Record.Written, in.Before
	columns := withOp(d.Columns)
	values := make([]string, len(columns))
	for i := range values {
		values[i] = fmt.Sprintf("change[%d]", i+1)
	}
	d.Changes = func(emit connector.Emit) error {
		return tx.Batches(ctx, "select "+strings.Join(values, ", ")+` from (select unnest(from_json(?, '[["varchar"]]')) as change)`, columns, emit, in.Repeat.Rows)
	}
	err := p.target.Apply(ctx, []connector.Delivery{d})
	if concernsFlow(err) {
		return false, err
	}
	return err == nil, nil
}
