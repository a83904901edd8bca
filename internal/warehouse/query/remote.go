package query

import (
	"context"
	"slices"
	"strings"
	"time"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
	"weir/internal/warehouse/remote"
)

// Provided is rows that no table of the store holds: a remote table's, or those that a flow has staged.
type Provided struct {
	*remote.Rows
	// View is the temporary view by which a Bound's tree reads them.
	View ident.Name
	// What completes "the rows come from".
	What string
}

// Provide lets SQL read rows by a name that is reserved for weir. As is the Name of their Source.
func (c *Catalog) Provide(ctx context.Context, name string, as ident.Name, rows *remote.Rows, what string) error {
	c.provided[name] = Source{Name: as, Provided: &Provided{rows, ident.Name{Space: "temp.main", Name: name}, what}}
	return c.createView(ctx, name)
}

func (c *Catalog) createView(ctx context.Context, name string) error {
	_, err := c.tx.Exec(ctx, "create or replace temp view "+ident.Quote(name)+" as "+c.provided[name].Provided.SQL)
	return err
}

// readProvided binds a table to what has been provided under a name, if anything has.
func (c *Catalog) readProvided(b *Bound, table sqlast.Node, name string) bool {
	source, ok := c.provided[name]
	if ok {
		table.SetPath(temporaryPath([]string{name})...)
		b.Sources = appendNew(b.Sources, source)
	}
	return ok
}

const remotePrefix = "_weir_remote "

// live returns the remote table of a name if queries ask its source, as they also do until it has a replica.
func (c *Catalog) live(name ident.Name) *project.RemoteTable {
	table, ok := c.project.Object(name).(*project.RemoteTable)
	if ok && c.tx.Remote().Connected() && (table.Access == project.Live || c.tx.Records.Get(name) == nil) {
		return table
	}
	return nil
}

func (c *Catalog) readLive(ctx context.Context, b *Bound, table sqlast.Node, live *project.RemoteTable) error {
	name := remotePrefix + live.Name.String()
	if c.readProvided(b, table, name) {
		return nil
	}
	rows, err := c.tx.Remote().Object(ctx, c.project, live.Name.String(), live.Connection, live.Flow().Objects[0])
	if err == nil {
		err = c.Provide(ctx, name, live.Name, rows, "the remote table "+live.Name.Name)
	}
	if err != nil && fault.KindOf(err) == fault.Invalid {
		return b.origin.at(table, err)
	}
	c.readProvided(b, table, name)
	return err
}

// PushDown has the remote tables that are bound fetch only the rows that a statement
// needs. Until the next call, run no SQL that needs more of them.
func (c *Catalog) PushDown(ctx context.Context, sql string) error {
	if !c.tx.Remote().Scanning() {
		return nil
	}
	return c.tx.Remote().Narrow(ctx, shortenLists(sql), duck.Named(c.parameters))
}

// pushDownAndResolveTypes is PushDown for a statement that is yet to be described. It also gives the remote tables the types that those rows need.
func (c *Catalog) pushDownAndResolveTypes(ctx context.Context, sql string) error {
	if err := c.PushDown(ctx, sql); err != nil {
		return err
	}
	if retyped, err := c.tx.Remote().Measure(ctx); !retyped {
		return err
	}
	for name := range c.provided {
		if err := c.createView(ctx, name); err != nil {
			return err
		}
	}
	return c.PushDown(ctx, sql)
}

// resolveTypes gives the remote tables of a query the types that its rows need.
func (c *Catalog) resolveTypes(ctx context.Context, b *Bound) error {
	if !b.provides() || !c.tx.Remote().Guessing() {
		return nil
	}
	defer c.tx.Remote().Widen()
	if err := b.CheckParameters(c.parameters); err != nil {
		return err
	}
	sql, err := b.SQL(ctx, c.tx.Conn)
	if err == nil {
		err = c.pushDownAndResolveTypes(ctx, sql)
	}
	return b.Explain(err)
}

// FreezeClock has all SQL in the transaction take a time for the present.
func (c *Catalog) FreezeClock(ctx context.Context, now time.Time) error {
	script := "create or replace temp macro now() as " + ident.Literal(now.UTC().Format("2006-01-02 15:04:05.999999Z")) + "::timestamptz"
	for name, kind := range map[string]string{
		"get_current_timestamp": "timestamptz", "transaction_timestamp": "timestamptz", "current_localtimestamp": "timestamp", "current_date": "date", "today": "date",
	} {
		script += "; create or replace temp macro " + ident.Quote(name) + "() as now()::" + kind
	}
	return c.tx.Script(ctx, script)
}

// pushDown is PushDown for a script's statement.
func (r *runner) pushDown(ctx context.Context, st *statement, a assembled) error {
	if !slices.ContainsFunc(a.bounds, func(b *Bound) bool { return b.provides() || slices.ContainsFunc(b.Sources, Source.hasOwnView) }) {
		return nil
	}
	sql := a.sql
	if st.verb == "explain" {
		sql = strings.TrimPrefix(strings.TrimPrefix(sql, "explain\n"), "analyze\n")
	}
	return r.pushDownAndResolveTypes(ctx, sql)
}

func (b *Bound) provides() bool {
	return slices.ContainsFunc(b.Sources, func(s Source) bool { return s.Provided != nil })
}

// DuckDB turns a list longer than shortList into a join, whose values a plan does not show.
const (
	shortList = 4
	longList  = 1000
)

// shortenLists splits each (column IN (...)) of printed SQL into short ones.
func shortenLists(sql string) string {
	var text strings.Builder
	done := 0
	for c := cursor(lex(sql)); len(c) > 0; c = c[1:] {
		rest := c
		if !rest.take("(") || c[0].offset < done {
			continue
		}
		subject := rest
		if rest.path() == nil {
			continue
		}
		column := subject[:len(subject)-len(rest)].in(sql)
		var items []string
		for more := rest.take("in", "("); more; more = rest.take(",") {
			items = append(items, rest.until(",", ")").in(sql))
		}
		if len(items) <= shortList || len(items) > longList || len(rest) < 2 || !rest[1].is(")") || strings.HasPrefix(strings.ToLower(items[0]), "select") {
			continue
		}
		var lists []string
		for short := range slices.Chunk(items, shortList) {
			lists = append(lists, column+" IN ("+strings.Join(short, ", ")+")")
		}
		text.WriteString(sql[done:c[0].end()] + strings.Join(lists, " OR "))
		done = rest[1].offset
	}
	return text.String() + sql[done:]
}
