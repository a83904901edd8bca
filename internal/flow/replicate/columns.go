package replicate

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/shape"
)

// numberTwins leaves the plain name to a column that the object takes.
func (o *object) numberTwins() {
	o.table = o.table.NumberCaseClashes(func(c connector.Column) bool {
		listed := slices.ContainsFunc(o.Columns, func(def project.Column) bool { return def.SourceColumn == c.Name })
		return listed || len(o.Columns) == 0 && !slices.Contains(o.Exclude, c.Name)
	})
}

// excludes reports whether a name under exclude means a column. Letter case counts
// only if the name is exactly another's: one of the present columns, or one that was seen beside this.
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
	return slices.ContainsFunc(o.Exclude, func(name string) bool { return excludes(name, c, o.table.Columns, o.prior.seen()) })
}

func (r *record) seen() []string {
	if r == nil {
		return nil
	}
	return r.Seen
}

func (r *record) saw(c connector.Column) bool {
	return slices.Contains(r.Seen, c.Spelled()) || slices.Contains(r.Seen, c.Name)
}

// checkExclusions refuses a name that the source never had, since a misspelling would let the column through.
func (o *object) checkExclusions() error {
	for _, name := range o.Exclude {
		switch {
		case slices.ContainsFunc(o.table.Columns, func(c connector.Column) bool { return excludes(name, c, o.table.Columns, o.prior.seen()) }):
		case ident.Index(o.prior.seen(), name) >= 0:
			o.seen = append(o.seen, name)
		default:
			_, err := shape.Find(o.table, name)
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
	for _, c := range o.table.Columns {
		name, excluded := c.Name, o.excludes(c)
		switch isNew := o.prior != nil && !excluded && !o.prior.saw(c) && o.renamed[name] == ""; {
		case !isNew:
		case o.SchemaChange == project.FailOnChange && !o.reloading():
			return nil, fault.New("%s has the new column %s, and schema_change is fail", o.table.Ref, name).Fix("`weir reload %s %s` accepts it", flow.Name, o.option())
		case o.SchemaChange == project.IgnoreColumns:
			continue
		case len(o.Exclude) > 0 && !slices.Contains(o.controls.Admitted, name):
			o.waiting = append(o.waiting, name)
			continue
		}
		o.seen = append(o.seen, c.Spelled())
		if !excluded {
			taken = append(taken, name)
		}
	}
	return taken, nil
}

// findRenamed accounts for each column that was read before, and is not in the source under its name now.
func (o *object) findRenamed(flow ident.Name) error {
	if o.prior == nil || len(o.Columns) > 0 {
		return nil
	}
	for _, was := range o.prior.Columns {
		if o.column(was.Name) != nil || o.excludes(was) || o.live.Index(was.Name) < 0 {
			continue
		}
		// A twin gains or loses its number when another comes or goes.
		i := slices.IndexFunc(o.table.Columns, func(c connector.Column) bool {
			return c.Spelled() == was.Spelled() || was.ID != 0 && c.ID == was.ID && c.SourceType == was.SourceType && !o.prior.saw(c)
		})
		switch {
		case i >= 0 && (o.table.Columns[i].Spelled() == was.Spelled() || o.SchemaChange != project.FailOnChange || o.reloading()):
			if o.renamed == nil {
				o.renamed = map[string]string{}
			}
			o.renamed[o.table.Columns[i].Name] = was.Name
		case i >= 0:
			return fault.New("column %s of %s is now %s, and schema_change is fail", was.Name, o.table.Ref, o.table.Columns[i].Name).Fix("`weir reload %s %s` accepts it", flow.Name, o.option())
		case !o.discarding():
			return o.wouldLose(flow, "%s no longer has the column %s", o.table.Ref, was.Name)
		}
	}
	return nil
}

// checkTypes refuses a column whose new type in the source may not hold the values that were loaded.
func (o *object) checkTypes(flow ident.Name) error {
	if o.prior == nil {
		return nil
	}
	for _, now := range o.shape.Source.Columns {
		was := o.prior.column(now.Name)
		switch {
		case was == nil || was.SourceType == now.SourceType:
		case !now.Unbounded && !widens(was.Type, now.Type) && !o.discarding():
			return o.wouldLose(flow, "column %s of %s was narrowed from %s to %s", now.Name, o.table.Ref, was.SourceType, now.SourceType)
		case o.SchemaChange == project.FailOnChange && was.Type != now.Type && !o.reloading():
			return fault.New("column %s of %s changed from %s to %s, and schema_change is fail", now.Name, o.table.Ref, was.SourceType, now.SourceType).
				Fix("`weir reload %s %s` accepts it", flow.Name, o.option())
		}
	}
	return nil
}

// checkMasks refuses a key whose stored values would no longer match those of the same rows.
func (o *object) checkMasks(flow ident.Name) error {
	if o.keeps() && o.rekeyed() && !o.discarding() {
		return o.wouldLose(flow, "the key of %s is no longer masked as it was", o.table.Ref)
	}
	return nil
}

// rekeyed reports whether the stored keys can't be made the new ones. A local table's can be masked where they are.
func (o *object) rekeyed() bool {
	return o.prior != nil && slices.ContainsFunc(o.shape.Target.Key, func(name string) bool {
		return (o.prior.Masks[name] != "" || o.outbound()) && o.prior.Masks[name] != o.shape.Masks[name]
	})
}

func (o *object) wouldLose(flow ident.Name, format string, args ...any) error {
	return fault.New(format, args...).Fix("%s keeps its values; undo the change, or let them go with `weir reload %s %s --allow-data-loss`", o.Target.Name, flow.Name, o.option())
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

func (o *object) column(name string) *connector.Column { return find(o.table.Columns, name) }

func (r *record) column(name string) *connector.Column { return find(r.Columns, name) }

func find(columns []connector.Column, name string) *connector.Column {
	if i := slices.IndexFunc(columns, func(c connector.Column) bool { return c.Name == name }); i >= 0 {
		return &columns[i]
	}
	return nil
}
