package replicate

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/warehouse/shape"
)

// numberCaseClashes leaves the plain name to a column that the object takes.
func (o *object) numberCaseClashes() {
	o.source.table = o.source.table.NumberCaseClashes(func(c connector.Column) bool {
		listed := slices.ContainsFunc(o.Columns, func(def project.Column) bool { return def.SourceColumn == c.Name })
		return listed || len(o.Columns) == 0 && !slices.Contains(o.Exclude, c.Name)
	})
}

// excludes reports whether a name under exclude means a column. Case is ignored,
// unless the name exactly matches another column that the source has now, or had together with this one.
func excludes(name string, c connector.Column, present []connector.Column, seen []string) bool {
	exactly := func(c connector.Column) bool { return name == c.Name || name == c.Field }
	if exactly(c) {
		return true
	}
	if !strings.EqualFold(name, c.Name) && !strings.EqualFold(name, c.Field) {
		return false
	}
	return !slices.ContainsFunc(present, exactly) && !(slices.Contains(seen, name) && slices.Contains(seen, c.Spelled()))
}

func (o *object) excludes(c connector.Column) bool {
	return slices.ContainsFunc(o.Exclude, func(name string) bool { return excludes(name, c, o.source.table.Columns, o.live.record.SeenColumns()) })
}

// checkExclusions refuses a name that the source never had, since a misspelling would let the column through.
func (o *object) checkExclusions() error {
	for _, name := range o.Exclude {
		switch {
		case slices.ContainsFunc(o.source.table.Columns, func(c connector.Column) bool {
			return excludes(name, c, o.source.table.Columns, o.live.record.SeenColumns())
		}):
		case ident.Index(o.live.record.SeenColumns(), name) >= 0:
			o.columns.seen = append(o.columns.seen, name)
		default:
			_, err := shape.Find(o.source.table, name)
			return fault.At(o.At.String(), err)
		}
	}
	return nil
}

// chooseColumns applies exclude and schema_change to the source's columns, and
// returns those to take where the object lists none.
func (o *object) chooseColumns(flow ident.Name) ([]string, error) {
	if err := cmp.Or(o.checkExclusions(), o.findRenamed(flow)); err != nil {
		return nil, err
	}
	var taken []string
	for _, c := range o.source.table.Columns {
		name, excluded := c.Name, o.excludes(c)
		switch isNew := o.live.record != nil && !excluded && !o.live.record.Saw(c) && o.columns.renamed[name] == ""; {
		case !isNew:
		case o.SchemaChange == project.FailOnChange && !o.reloading():
			return nil, fault.New("%s has the new column %s, and schema_change is fail", o.source.table.Ref, name).Fix("`weir reload %s %s` accepts it", flow.Name, o.objectFlag())
		case o.SchemaChange == project.IgnoreColumns:
			continue
		case len(o.Exclude) > 0 && !slices.Contains(o.controls.Admitted, name):
			o.columns.waiting = append(o.columns.waiting, name)
			continue
		}
		o.columns.seen = append(o.columns.seen, c.Spelled())
		if !excluded {
			taken = append(taken, name)
		}
	}
	return taken, nil
}

// findRenamed accounts for each column that was read before, and is not in the source under its name now.
func (o *object) findRenamed(flow ident.Name) error {
	if o.live.record == nil || len(o.Columns) > 0 {
		return nil
	}
	for _, was := range o.live.record.Columns {
		if o.column(was.Name) != nil || o.excludes(was) || o.live.table.Index(was.Name) < 0 {
			continue
		}
		// A column gains or loses its number when one whose name differs only in case comes or goes.
		i := slices.IndexFunc(o.source.table.Columns, func(c connector.Column) bool {
			return c.Spelled() == was.Spelled() || was.ID != 0 && c.ID == was.ID && c.SourceType == was.SourceType && !o.live.record.Saw(c)
		})
		switch {
		case i >= 0 && (o.source.table.Columns[i].Spelled() == was.Spelled() || o.SchemaChange != project.FailOnChange || o.reloading()):
			if o.columns.renamed == nil {
				o.columns.renamed = map[string]string{}
			}
			o.columns.renamed[o.source.table.Columns[i].Name] = was.Name
		case i >= 0:
			return fault.New("column %s of %s is now %s, and schema_change is fail", was.Name, o.source.table.Ref, o.source.table.Columns[i].Name).Fix("`weir reload %s %s` accepts it", flow.Name, o.objectFlag())
		case !o.allowsDataLoss():
			return o.dataLossError(flow, "%s no longer has the column %s", o.source.table.Ref, was.Name)
		}
	}
	return nil
}

// checkTypes refuses a column whose new type in the source may not hold the values that were loaded.
func (o *object) checkTypes(flow ident.Name) error {
	if o.live.record == nil {
		return nil
	}
	for _, now := range o.shape.Source.Columns {
		was := o.live.record.ColumnNamed(now.Name)
		switch {
		case was == nil || was.SourceType == now.SourceType:
		case !now.Unbounded && !widens(was.Type, now.Type) && !o.allowsDataLoss():
			return o.dataLossError(flow, "column %s of %s was narrowed from %s to %s", now.Name, o.source.table.Ref, was.SourceType, now.SourceType)
		case o.SchemaChange == project.FailOnChange && was.Type != now.Type && !o.reloading():
			return fault.New("column %s of %s changed from %s to %s, and schema_change is fail", now.Name, o.source.table.Ref, was.SourceType, now.SourceType).
				Fix("`weir reload %s %s` accepts it", flow.Name, o.objectFlag())
		}
	}
	return nil
}

// checkMasks refuses a key whose stored values would no longer match those of the same rows.
func (o *object) checkMasks(flow ident.Name) error {
	if o.keepsRows() && o.keyMaskChanged() && !o.allowsDataLoss() {
		return o.dataLossError(flow, "the key of %s is no longer masked as it was", o.source.table.Ref)
	}
	return nil
}

// keyMaskChanged reports whether the stored keys can't be made the new ones. A local table's can be masked where they are.
func (o *object) keyMaskChanged() bool {
	return o.live.record != nil && slices.ContainsFunc(o.shape.Target.Key, func(name string) bool {
		return (o.live.record.Masks[name] != "" || !o.destination.can().editRows) && o.live.record.Masks[name] != o.shape.Masks[name]
	})
}

func (o *object) dataLossError(flow ident.Name, format string, args ...any) error {
	return fault.New(format, args...).Fix("%s keeps its values; undo the change, or let them go with `weir reload %s %s --allow-data-loss`", o.Target.Name, flow.Name, o.objectFlag())
}

// widens reports whether one type holds all values of another.
func widens(from, to change.Type) bool {
	wholeFrom, scaleFrom, numberFrom := digits(from)
	wholeTo, scaleTo, numberTo := digits(to)
	_, _, decimalTo := to.Digits()
	switch {
	case from == to || to == change.Varchar:
		return true
	case numberFrom && numberTo:
		return wholeTo >= wholeFrom && scaleTo >= scaleFrom && (decimalTo || wholeTo > wholeFrom)
	case to == change.Double:
		return from == change.Float || from == change.SmallInt || from == change.Integer
	case to == change.Timestamp || to == change.TimestampTZ:
		return from == change.Date || from == change.Timestamp
	}
	return false
}

// digits returns how many digits an exact number may have before and after its point.
func digits(t change.Type) (whole, scale int, ok bool) {
	if precision, scale, ok := t.Digits(); ok {
		return precision - scale, scale, true
	}
	whole, ok = map[change.Type]int{change.SmallInt: 5, change.Integer: 10, change.BigInt: 19}[t]
	return whole, 0, ok
}

func (o *object) column(name string) *connector.Column {
	return state.FindColumn(o.source.table.Columns, name)
}

// columnChoice is what exclude and schema_change make of the source's columns.
type columnChoice struct {
	// seen is for the table's record. Waiting are new columns that wait for a deploy.
	seen, waiting []string
	// renamed gives the old name of each column that has a new one.
	renamed map[string]string
}
