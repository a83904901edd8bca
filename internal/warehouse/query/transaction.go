package query

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// Transaction runs statements that a program gives one at a time. After one has failed, nothing else will succeed.
type Transaction struct {
	warehouse *store.Store
	runner    runner
	added     []string
}

// Begin starts a transaction whose bare names lie in a space, and that holds the open tables which it may write. Always Close it.
func Begin(ctx context.Context, warehouse *store.Store, p *project.Project, space string, writes []ident.Name) (*Transaction, error) {
	tx, err := warehouse.Begin(ctx, writes...)
	if err != nil {
		return nil, err
	}
	return &Transaction{warehouse: warehouse, runner: runner{Catalog: NewCatalog(p, tx), space: space}}, nil
}

// Run runs statements, and counts the rows that they wrote. Of the options it takes all but the Mode. The parameters named in nulls are NULL.
func (t *Transaction) Run(ctx context.Context, sql project.SQL, options Options, nulls []string) (int64, error) {
	r := &t.runner
	sql.Text = withNulls(sql.Text, nulls)
	script, err := ParseScript(ctx, r.tx.Conn, r.project, r.space, sql)
	if err != nil {
		return 0, err
	}
	r.Options, r.parameters = options, options.Parameters
	r.Mode = Write
	clear(r.views) // They are bound for the values of the parameters.
	before := r.counts.Total()
	for i, st := range script.statements {
		if err := r.run(ctx, st, i == len(script.statements)-1); err != nil {
			return 0, err
		}
	}
	return r.counts.Total() - before, t.dropAddedTables(ctx)
}

// withNulls numbers each ?, and writes NULL for the parameters that are, as only text can be bound by name.
func withNulls(sql string, nulls []string) string {
	var text strings.Builder
	done, marks := 0, 0
	for c := cursor(lex(sql)); len(c) > 0; c = c[1:] {
		var name string
		end := c[0].end()
		switch {
		case c[0].offset < done:
			continue
		case c[0].is("?"):
			marks++
			name = strconv.Itoa(marks)
		case c[0].is("$") && len(c) > 1:
			name, end = c[1].text, c[1].end()
		default:
			continue
		}
		text.WriteString(sql[done:c[0].offset])
		if ident.Index(nulls, name) >= 0 {
			text.WriteString("NULL")
		} else {
			text.WriteString("$" + name)
		}
		done = end
	}
	return text.String() + sql[done:]
}

// AddTable lets the next Run read some rows as a table. The list selects its columns from those of the rows.
func (t *Transaction) AddTable(ctx context.Context, name, list string, columns []change.Column, rows connector.Rows) error {
	r := &t.runner
	if reserved(name) || r.isTemporary([]string{name}) {
		return fault.Invalidf("there is a table %s already", name).Fix("pass the DataFrame under another name")
	}
	r.temporary, t.added = append(r.temporary, name), append(t.added, name)
	table := "temp.main." + ident.Quote(name)
	err := r.tx.Script(ctx, "create or replace temp table _weir_added ("+duck.Definitions(columns)+"); create temp table "+table+" as select "+list+" from _weir_added")
	if err != nil {
		return err
	}
	return r.tx.Feed(ctx, "insert into "+table+" select "+list+" from "+duck.Appended, columns, rows)
}

func (t *Transaction) dropAddedTables(ctx context.Context) (err error) {
	for _, name := range t.added {
		t.runner.temporary = slices.DeleteFunc(t.runner.temporary, func(other string) bool { return other == name })
		err = errors.Join(err, t.runner.tx.Script(ctx, "drop table if exists temp.main."+ident.Quote(name)))
	}
	t.added = nil
	return err
}

// Counts returns how many rows the statements have written.
func (t *Transaction) Counts() change.Counts { return t.runner.counts }

// Commit makes the statements take effect.
func (t *Transaction) Commit(ctx context.Context) error {
	err := t.runner.tx.Commit(ctx)
	if err == nil && t.runner.defined {
		checkpoint(ctx, t.warehouse)
	}
	return err
}

// Close rolls back unless the transaction was committed.
func (t *Transaction) Close() { t.runner.tx.Close() }
