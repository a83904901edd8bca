package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/incremental"
	"weir/internal/warehouse/store"
)

// runVariants runs the variants of the query. The tables that hold their results take their places.
func (v verifier) runVariants(ctx context.Context) (incremental.Variants, error) {
	variants, err := incremental.FindVariants(ctx, v.tx.Conn, v.fullSQL, v.next.Functions)
	for _, queries := range [][]string{variants.Ties, variants.Sums} {
		for i := 0; i < len(queries) && err == nil; i++ {
			// A column without a name is called after its expression, which the variant may have changed.
			named := fmt.Sprintf("FROM (%s) variant (%s)", queries[i], ident.QuoteList(v.schema.Names()))
			queries[i], _, err = v.tx.Temp.Create(ctx, v.writable(named), v.params)
		}
	}
	return variants, err
}

// tieComparison tells whether a table's rows are a result that the query allows, though not the one that it has just given.
// All its relations are temporary tables with the table's columns.
type tieComparison struct {
	verifier
	table written
	// given is the query's result, and widest the one of all results with the most rows.
	stored, given, widest string
	results               []string
	// certain has the rows that are in all results, which are given and the variants.
	certain string
	// stable are expressions that ties don't affect, and open the columns that they do.
	stable, open []string
	counts       map[string]int64
	// err is the first that a statement has had. After it nothing is run.
	err error
}

// ignoreTies takes out of a comparison what is arbitrary in the query's result.
func (v verifier) ignoreTies(ctx context.Context, t written, c api.Comparison, result string, variants incremental.Variants) (api.Comparison, error) {
	l := &tieComparison{verifier: v, table: t, counts: map[string]int64{}}
	l.load(ctx, result, variants)
	l.findStable(ctx)
	if l.allowed(ctx, variants.FixedCount) {
		return api.Comparison{Target: c.Target, Rows: c.Rows, Note: l.note()}, l.err
	}
	if l.err != nil || len(t.Key) == 0 {
		return c, l.err
	}
	// What is reported should be the real differences, as far as keys tell them from the others.
	tolerated := fmt.Sprintf("FROM (%s) SEMI JOIN (SELECT DISTINCT row(%s) AS _weir_firm FROM (%s)) ON row(%[2]s) IS NOT DISTINCT FROM _weir_firm",
		l.uncertain(l.stored), projection(l.stable), l.uncertain(l.widest))
	match := diff.Match("a", "b", t.Key)
	tolerated = l.materialize(ctx, fmt.Sprintf("FROM (%s) a SEMI JOIN (%s) b ON %s", tolerated, l.uncertain(l.given), match))
	if l.err != nil {
		return c, l.err
	}
	rows := fmt.Sprintf("FROM %s UNION ALL FROM %s a ANTI JOIN %[1]s b ON %[3]s", tolerated, l.given, match)
	return v.tx.Compare(ctx, t.Table, store.Write{Rows: v.ignoreRounding(t, rows, t.Current()), Scope: t.scope})
}

func (l *tieComparison) note() string {
	if l.counts[l.certain] == l.counts[l.widest] {
		return "floating-point sums whose terms cancel out differ only by rounding"
	}
	if len(l.open) == 0 {
		return "the query may give any of several tied rows, and the stored rows are among them"
	}
	return "these columns were not compared in full, because their values depend on ties, rounding or the order of rows: " + strings.Join(l.open, ", ")
}

func (l *tieComparison) load(ctx context.Context, result string, variants incremental.Variants) {
	t := l.table
	l.given = l.materialize(ctx, t.rowsOf(result))
	var bounds []string
	for _, variant := range variants.Sums {
		bounds = append(bounds, t.rowsOf(variant))
	}
	for _, variant := range slices.Concat(variants.Ties, variants.Sums) {
		l.results = append(l.results, l.materialize(ctx, l.ignoreRounding(t, t.rowsOf(variant), "FROM "+l.given, bounds...)))
	}
	l.results = append(l.results, l.given)
	l.widest = slices.MaxFunc(l.results, func(a, b string) int { return int(l.counts[a] - l.counts[b]) })
	l.certain = l.materialize(ctx, l.common("*"))

	stored := "FROM (" + t.Current() + ") a"
	if t.upserts {
		stored += " SEMI JOIN " + l.widest + " b ON " + diff.Match("a", "b", t.Key)
	}
	if t.unlockedRows != "" {
		stored = "FROM (" + stored + ") WHERE " + t.unlockedRows
	}
	l.stored = l.materialize(ctx, l.ignoreRounding(t, stored, "FROM "+l.given, bounds...))
}

// findStable finds the columns in which no result has a value that the widest lacks.
func (l *tieComparison) findStable(ctx context.Context) {
	isStable := func(expression string) bool {
		return !slices.ContainsFunc(l.results, func(result string) bool {
			return result != l.widest && !l.within(ctx, "SELECT "+expression+" FROM "+result, "SELECT "+expression+" FROM "+l.widest)
		})
	}
	for _, column := range l.table.Columns {
		name := column.Name
		if isStable(ident.Quote(name)) {
			l.stable = append(l.stable, ident.Quote(name))
			continue
		}
		l.open = append(l.open, name)
		// A list or a concatenation has the same characters in any order.
		characters := "list_sort(string_split(CAST(" + ident.Quote(name) + " AS VARCHAR), ''))"
		joined := column.Type == change.Varchar || column.Type == change.JSON || strings.HasSuffix(string(column.Type), "[]")
		if joined && isStable(characters) {
			l.stable = append(l.stable, characters)
		}
	}
}

// allowed reports whether the stored rows pass all the tests that the query's own result does.
func (l *tieComparison) allowed(ctx context.Context, fixedCount bool) bool {
	stable := projection(l.stable)
	areCandidates := func(rows string) bool {
		return l.within(ctx, "SELECT "+stable+" FROM ("+l.uncertain(rows)+")", "SELECT "+stable+" FROM ("+l.uncertain(l.widest)+")")
	}
	stored, given := l.counts[l.stored], l.counts[l.given]
	if stored != given && (stored < given || !l.table.upserts) && (fixedCount || l.countIsFixed(ctx)) {
		return false
	}
	return l.within(ctx, "FROM "+l.certain, "FROM "+l.stored) && l.within(ctx, l.common(stable), "SELECT "+stable+" FROM "+l.stored) &&
		(areCandidates(l.stored) || !areCandidates(l.given)) && l.err == nil
}

// countIsFixed reports whether all results have as many rows, or the widest only has more for the same keys.
func (l *tieComparison) countIsFixed(ctx context.Context) bool {
	if !slices.ContainsFunc(l.results, func(result string) bool { return l.counts[result] != l.counts[l.given] }) {
		return true
	}
	keys := "SELECT DISTINCT " + ident.QuoteList(l.table.Key) + " FROM "
	return len(l.table.Key) > 0 && l.within(ctx, keys+l.widest, keys+l.given)
}

// common returns a query of what all results have in some expressions.
func (l *tieComparison) common(list string) string {
	return "SELECT " + list + " FROM " + strings.Join(l.results, " INTERSECT ALL SELECT "+list+" FROM ")
}

func (l *tieComparison) uncertain(rows string) string {
	return "FROM " + rows + " EXCEPT ALL FROM " + l.certain
}

func (l *tieComparison) materialize(ctx context.Context, query string) (table string) {
	if l.err == nil {
		var rows int64
		table, rows, l.err = l.tx.Temp.Create(ctx, query)
		l.counts[table] = rows
	}
	return table
}

// within reports whether one query has no row more often than another.
func (l *tieComparison) within(ctx context.Context, part, whole string) bool {
	var beyond int64
	if l.err == nil {
		beyond, l.err = l.tx.Int(ctx, "SELECT count(*) FROM (("+part+") EXCEPT ALL ("+whole+"))")
	}
	return beyond == 0
}
