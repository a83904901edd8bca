package query

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// An open table is a plain table of DuckDB's. It is on record in the store too,
// because asking DuckDB costs time for every table that there is.
type openTable struct {
	Name ident.Name `json:"name"`
	// Declared is the declaration that the table was last made to match.
	Declared string `json:"declared,omitempty"`
}

const openPrefix = "query/open/"

func openKey(name ident.Name) string { return openPrefix + name.Key().SQL() }

func findOpen(tx *store.Tx, name ident.Name) (table openTable, found bool) {
	found, _ = tx.Documents.Get(openKey(name), &table) // only this file writes it
	return table, found
}

// IsOpen reports whether there is an open table of that name.
func IsOpen(tx *store.Tx, name ident.Name) bool {
	_, found := findOpen(tx, name)
	return found
}

// OpenTables returns the names of the open tables, declared or made by SQL.
func OpenTables(tx *store.Tx) []ident.Name {
	var names []ident.Name
	for _, key := range tx.Documents.Keys(openPrefix) {
		var table openTable
		if found, _ := tx.Documents.Get(key, &table); found {
			names = append(names, table.Name)
		}
	}
	return names
}

func physical(name ident.Name) string { return duck.Catalog + "." + name.SQL() }

// DropOpen removes an open table with its rows.
func DropOpen(ctx context.Context, tx *store.Tx, name ident.Name) error {
	table, _ := findOpen(tx, name)
	tx.Documents.Delete(openKey(name))
	tx.Touch(name)
	return tx.Script(ctx, "drop table "+physical(table.Name))
}

// RenameOpen gives an open table a name that is free. The transaction writes both.
func RenameOpen(ctx context.Context, tx *store.Tx, from, to ident.Name) error {
	table, _ := findOpen(tx, from)
	var err error
	if strings.EqualFold(from.Space, to.Space) {
		err = tx.Script(ctx, "alter table "+physical(table.Name)+" rename to "+ident.Quote(to.Name))
	} else {
		err = copyAndDrop(ctx, tx, table.Name, to)
	}
	if err != nil {
		return err
	}
	tx.Documents.Delete(openKey(from))
	tx.Touch(to)
	return tx.Documents.Put(openKey(to), openTable{to, table.Declared})
}

// copyAndDrop takes a table with its constraints to another schema, which DuckDB can't do.
func copyAndDrop(ctx context.Context, tx *store.Tx, from, to ident.Name) error {
	const ofTable = " where database_name = ? and lower(schema_name) = lower(?) and lower(table_name) = lower(?)"
	created, err := tx.Texts(ctx, "select sql from duckdb_tables()"+ofTable, duck.Catalog, from.Space, from.Name)
	if err != nil {
		return err
	}
	stored, err := tx.Texts(ctx, "select column_name from duckdb_columns()"+ofTable+" and not is_generated", duck.Catalog, from.Space, from.Name)
	if err != nil {
		return err
	}
	definition := cursor(lex(created[0]))
	definition.until("(")
	return tx.Script(ctx, fmt.Sprintf("create table %s %s; insert into %[1]s by name select %[3]s from %[4]s; drop table %[4]s",
		physical(to), definition.until(";").in(created[0]), ident.QuoteList(stored), physical(from)))
}

// declaration returns the inside of a declared table's CREATE TABLE.
func declaration(table *project.Table) (string, error) {
	var parts []string
	for _, column := range table.Columns {
		tokens := cursor(lex(column.Type))
		if one := tokens.until(",", ";", ")"); len(one) == 0 || len(tokens) > 0 {
			return "", errNoType(column)
		}
		if err := checkClause(column.Type, table.Name.Space); err != nil {
			return "", fault.At(column.At.String(), err)
		}
		parts = append(parts, ident.Quote(column.Name)+" "+column.Type+"\n")
	}
	if len(table.Key) > 0 {
		parts = append(parts, "primary key ("+ident.QuoteList(table.Key)+")")
	}
	return strings.Join(parts, ", "), nil
}

// DeployOpen makes an open table match its declaration, if that lists columns
// and has changed, whatever OpenLosses says of it. The transaction writes the table.
func DeployOpen(ctx context.Context, tx *store.Tx, table *project.Table) error {
	declared, err := declaration(table)
	old, exists := findOpen(tx, table.Name)
	if err != nil || len(table.Columns) == 0 || old.Declared == declared {
		return err
	}
	if owned, _ := tx.Resolve(table.Name); owned != nil {
		err = fault.New("it holds the rows that %s wrote", owned.Owner).Fix("weir drop it first, or give the open table another name")
	} else if exists {
		err = rebuild(ctx, tx, table.Name, declared)
	} else {
		_, err = tx.Exec(ctx, "create table "+physical(table.Name)+" ("+declared+")")
	}
	if err != nil {
		return atDeclaration(table, err)
	}
	tx.Touch(table.Name)
	return tx.Documents.Put(openKey(table.Name), openTable{table.Name, declared})
}

func atDeclaration(table *project.Table, err error) error {
	if failure, ok := errors.AsType[*duck.Error](err); ok {
		err = plain(failure)
	}
	return fault.At(table.At.String(), fault.At(table.Name.String(), err))
}

// OpenLosses says which values of an open table a declaration has no room for,
// as in "the values of column note". It writes nothing.
func OpenLosses(ctx context.Context, tx *store.Tx, name ident.Name, table *project.Table) (losses []string, err error) {
	declared, err := declaration(table)
	old, exists := findOpen(tx, name)
	if err != nil || len(table.Columns) == 0 || !exists || old.Declared == declared {
		return nil, err
	}
	moves, err := planMoves(ctx, tx, name, declared)
	if err != nil {
		return nil, atDeclaration(table, err)
	}
	for _, m := range moves {
		lost, loss := ident.Quote(m.Name)+" is not null", "the values of column "+m.Name
		if m.to != "" {
			lost = fmt.Sprintf("try_cast(%s as %s) is distinct from %s", m.value(), m.Type, ident.Quote(m.Name))
			loss += fmt.Sprintf(" that %s can't hold", m.to)
		}
		if n, err := tx.Int(ctx, "select count(*) from "+physical(name)+" where "+lost); err != nil {
			return nil, err
		} else if n > 0 {
			losses = append(losses, loss)
		}
	}
	return losses, nil
}

// move is a column of an open table, and the type that it is declared with now, or none.
type move struct {
	change.Column
	to change.Type
}

func (m move) value() string { return fmt.Sprintf("try_cast(%s as %s)", ident.Quote(m.Name), m.to) }

func planMoves(ctx context.Context, tx *store.Tx, name ident.Name, declared string) ([]move, error) {
	if _, err := tx.Exec(ctx, "create or replace temp table _weir_declared ("+declared+")"); err != nil {
		return nil, err
	}
	wanted, err := tx.Describe(ctx, "_weir_declared")
	if err != nil {
		return nil, err
	}
	had, err := tx.Describe(ctx, physical(name))
	moves := make([]move, len(had))
	for i, column := range had {
		moves[i].Column = column
		if at := (change.Schema{Columns: wanted}).Index(column.Name); at >= 0 {
			moves[i].to = wanted[at].Type
		}
	}
	return moves, err
}

// rebuild copies the rows to a new table, as ALTER TYPE replays wrongly after a crash.
func rebuild(ctx context.Context, tx *store.Tx, name ident.Name, declared string) error {
	moves, err := planMoves(ctx, tx, name, declared)
	if err != nil {
		return err
	}
	old, _, err := tx.Temp.Create(ctx, "from "+physical(name))
	if err != nil {
		return err
	}
	var kept []string
	for _, m := range moves {
		if m.to != "" {
			kept = append(kept, m.value()+" as "+ident.Quote(m.Name))
		}
	}
	if _, err = tx.Exec(ctx, "create or replace table "+physical(name)+" ("+declared+")"); err == nil && len(kept) > 0 {
		_, err = tx.Exec(ctx, "insert into "+physical(name)+" by name select "+strings.Join(kept, ", ")+" from "+old)
	}
	return err
}
