package replicate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// keysPerFetch bounds one question to the source.
const keysPerFetch = 5000

// sliceBytes bounds the values that one join fills in, since it holds them all in memory.
const sliceBytes = 32 << 20

// fillUnsent gives the folded changes the values that the log left out, and returns them as a relation.
func (t *follower) fillUnsent(ctx context.Context, tx *store.Tx, table *store.Table, final string) (string, error) {
	bulk, err := store.MeasureLargeRows(ctx, tx, table)
	if err != nil {
		return "", err
	} else if bulk.Total+t.largest == 0 {
		return t.fill(ctx, tx, table, final)
	}
	lacks := change.UnsentColumn + " is not null"
	n, err := tx.Int(ctx, "select count(*) from "+final+" where "+lacks)
	if err = cmp.Or(err, tx.KeepChunksApart(ctx)); err != nil {
		return "", err
	}
	count := min(n*max(bulk.Largest, t.largest), bulk.Total+t.bytes)/sliceBytes + 1
	parts := []string{"from " + final + " where not " + lacks}
	for i := range count {
		filled, err := t.fill(ctx, tx, table, fmt.Sprintf("(from %s where %s and hash(%s) %% %d = %d)", final, lacks, ident.QuoteList(t.shape.Source.Key), count, i))
		if err != nil {
			return "", err
		}
		parts = append(parts, "select * exclude (_weir_lost) from "+filled)
	}
	return "(" + strings.Join(parts, " union all ") + ")", nil
}

// fill is fillUnsent for one slice of the changes. A value comes from an earlier change of the same row,
// or else from the stored row, and last from the source.
func (t *follower) fill(ctx context.Context, tx *store.Tx, table *store.Table, final string) (string, error) {
	key := t.shape.Source.Key
	lacking := fmt.Sprintf("(from %s where %s and %s is not null)", final, adds, change.UnsentColumn)
	stored, err := t.storedValues(ctx, tx, table, lacking)
	if err != nil {
		return "", err
	}
	var earlier, values, lost []string
	for _, i := range t.unsent {
		name, unsent := ident.Quote(t.shape.Source.Columns[i].Name), isUnsent("", i)
		// The last change that speaks of the column either has its value, or shows that the row is new under this key.
		speaks := fmt.Sprintf("filter (%s and (not %s or %s <> %d))", t.counted(), unsent, change.OpColumn, change.Update)
		earlier = append(earlier, fmt.Sprintf("arg_max_null(%s, %s) %s as %[1]s, arg_max(not %[4]s and %[5]s, %[2]s) %[3]s as _weir_known_%[6]d", name, sequence, speaks, unsent, adds, i))
		known := fmt.Sprintf("e._weir_known_%d", i)
		values = append(values, fmt.Sprintf("case when not %s then f.%s when %s then e.%[2]s else s.%[2]s end as %[2]s", isUnsent("f.", i), name, known))
		lost = append(lost, fmt.Sprintf("%s and not coalesce(%s, s._weir_known_%d, false)", isUnsent("f.", i), known, i))
	}
	filled, _, err := tx.Temp.Create(ctx, fmt.Sprintf(`select f.* replace (%[1]s), f.%[2]s and (%[3]s) as _weir_lost from %[4]s f
		left join (select %[5]s, %[6]s from %[7]s c semi join %[8]s l on %[9]s group by %[5]s) e on %[10]s
		left join %[11]s s on %[12]s`,
		strings.Join(values, ", "), adds, strings.Join(lost, " or "), final,
		ident.QuoteList(key), strings.Join(earlier, ", "), t.staged(), lacking, diff.Match("c", "l", key), diff.Match("f", "e", key),
		stored, diff.Match("f", "s", key)))
	if err != nil {
		return "", err
	}
	fetched, err := t.fetch(ctx, tx, "(from "+filled+" where _weir_lost)", t.unsent)
	if err != nil || fetched == "" {
		return filled, err
	}
	if t.ignoresDeletes() {
		if filled, err = t.fillFromTarget(ctx, tx, table, filled, fetched); err != nil {
			return "", err
		}
	}
	for n, i := range t.unsent {
		values[n] = fmt.Sprintf("if(n._weir_found and %s, n.%s, f.%[2]s) as %[2]s", isUnsent("f.", i), ident.Quote(t.shape.Source.Columns[i].Name))
	}
	// A row that the source no longer has under this key is about to be deleted or moved by the log.
	if !t.ignoresDeletes() {
		values = append(values, fmt.Sprintf("if(f._weir_lost and n._weir_found is null, %d, f.%s) as %[2]s", change.Vacate, change.OpColumn))
	}
	filled, _, err = tx.Temp.Create(ctx, fmt.Sprintf(`select f.* replace (%s)
		from %s f left join (select distinct on (%s) *, true as _weir_found from %s) n on %s`,
		strings.Join(values, ", "), filled, ident.QuoteList(key), fetched, diff.Match("f", "n", key)))
	return filled, err
}

// fillFromTarget is for rows that are to be kept, and whose missing values the source has deleted. It adds those that another
// system holds to the fetched ones. An update that can't be made whole is left out of the changes that it returns.
func (t *follower) fillFromTarget(ctx context.Context, tx *store.Tx, table *store.Table, filled, fetched string) (string, error) {
	key := t.shape.Source.Key
	lost := fmt.Sprintf("(select %[1]s from %[2]s where _weir_lost except select %[1]s from %[3]s except select %[1]s from %[4]s where %[5]s = %[6]d)",
		ident.QuoteList(key), filled, fetched, t.staged(), change.OpColumn, change.Insert)
	if n, err := tx.Int(ctx, "select count(*) from "+lost); n == 0 || err != nil {
		return filled, err
	}
	names := slices.Clone(key)
	for _, i := range t.unsent {
		names = append(names, t.shape.Source.Columns[i].Name)
	}
	if can := t.into().can(); can.readBack && !can.lookUpRows && !slices.ContainsFunc(names, t.unstored) {
		held, err := t.storedColumns(ctx, tx, table, names)
		if err == nil {
			err = tx.Script(ctx, fmt.Sprintf("insert into %s by name select h.* from %s h semi join %s l on %s", fetched, held, lost, diff.Match("h", "l", key)))
		}
		if err != nil {
			return "", err
		}
	}
	if n, err := tx.Int(ctx, "select count(*) from "+lost); n == 0 || err != nil {
		return filled, err
	}
	if t.skipped != "" {
		lost += " union all from " + t.skipped
	}
	var err error
	if t.skipped, _, err = tx.Temp.Create(ctx, "from "+lost); err != nil {
		return "", err
	}
	return fmt.Sprintf("(select f.* from %s f anti join %s l on %s)", filled, t.skipped, diff.Match("f", "l", key)), nil
}

func (a *applier) warnOfSkippedUpdates(t *follower) {
	if t.skipped != "" {
		a.monitor.warnOnce("%s: a row that is kept lacks its last update, since the log left out a large value and the source has deleted it", t.Target)
	}
}

// unstored reports whether the target lacks a source's column as it is.
func (t *follower) unstored(name string) bool {
	_, ok := t.shape.Stored(name)
	return !ok
}

func isUnsent(alias string, column int) string {
	return fmt.Sprintf("coalesce(%s%s[%d] = '1', false)", alias, change.UnsentColumn, column+1)
}

// storedValues returns a relation with the source's key, and for each unsent
// column its stored value and whether that is one to go by. A draft has none:
// its rows may be from after the change.
func (t *follower) storedValues(ctx context.Context, tx *store.Tx, table *store.Table, lacking string) (string, error) {
	key := t.shape.Source.Key
	usable := !table.Draft && t.destination.can().lookUpRows && !t.truncated && !t.live.record.Unfilled && t.live.record.Recipe == t.shape.Recipe
	take := func(c change.Column) (value string, ok bool) {
		if name, ok := t.shape.Stored(c.Name); ok {
			return ident.Quote(name) + " as " + ident.Quote(c.Name), true
		}
		return fmt.Sprintf("null::%s as %s", c.Type, ident.Quote(c.Name)), false
	}
	var values []string
	for _, c := range t.shape.Source.Schema().KeyColumns() {
		value, ok := take(c)
		values, usable = append(values, value), usable && ok
	}
	for _, i := range t.unsent {
		value, ok := take(t.shape.Source.Columns[i].Column)
		values = append(values, value, fmt.Sprintf("%t as _weir_known_%d", ok, i))
	}
	rows := "(select " + strings.Join(values, ", ") + " from ("
	if !usable {
		return rows + duck.NoRows(t.shape.Target.Columns) + "))", nil
	}
	return diff.Lookup(ctx, tx.Conn, rows+table.Current()+"))", lacking, key)
}

// fetch reads the key and some columns of some rows from the source, into
// a temporary table. It returns "" if there are no rows to ask for.
func (t *follower) fetch(ctx context.Context, tx *store.Tx, rows string, columns []int) (string, error) {
	wanted := t.shape.Source
	texts := make([]string, len(wanted.Key))
	for i, c := range wanted.Schema().KeyColumns() {
		texts[i] = ident.Quote(c.Name) + "::varchar"
		if c.Type == change.Blob {
			texts[i] = "hex(" + ident.Quote(c.Name) + ")"
		}
	}
	// The keys are numbered in a table, so that they need not all be in memory.
	keys, n, err := tx.Temp.Create(ctx, fmt.Sprintf("select (row_number() over () - 1) // %d as page, %s from %s", keysPerFetch, strings.Join(texts, ", "), rows))
	if err != nil || n == 0 {
		return "", err
	}
	fetcher, ok := t.plan.source.(connector.Fetcher)
	if !ok {
		return "", fault.New("the log of %s leaves out values, and the source can't be asked for them", wanted.Ref).Fix("have the source log whole rows, or choose another delta.method")
	}
	wanted.Columns = nil
	for i, c := range t.shape.Source.Columns {
		if slices.Contains(columns, i) || slices.Contains(wanted.Key, c.Name) {
			wanted.Columns = append(wanted.Columns, c)
		}
	}
	fetched, _, err := tx.Temp.Create(ctx, "select "+ident.QuoteList(wanted.Schema().Names())+" from "+t.staged()+" limit 0")
	if err != nil {
		return "", err
	}
	appender, err := tx.Appender("insert into "+fetched+" from "+duck.Appended, wanted.Schema().Columns)
	if err != nil {
		return "", err
	}
	defer appender.Close()
	for page := int64(0); page*keysPerFetch < n; page++ {
		values, err := readKeys(ctx, tx, keys, page, len(wanted.Key))
		if err == nil {
			err = fetcher.Fetch(ctx, wanted.AsInSource(), values, func(batch *change.Batch) error { return appender.Append(ctx, batch) })
		}
		if err != nil {
			return "", err
		}
	}
	return fetched, appender.Flush(ctx)
}

func readKeys(ctx context.Context, tx *store.Tx, keys string, page int64, width int) (values [][]string, err error) {
	err = tx.Each(ctx, "from "+keys+" where page = ?", func(row *duck.Rows) error {
		key := make([]string, width)
		for i := range key {
			key[i] = connector.NullInKey
			if !row.Null(i + 1) {
				key[i] = row.Text(i + 1)
			}
		}
		values = append(values, key)
		return nil
	}, page)
	return values, err
}
