package shape

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/sql/sqlast"
)

type binder struct {
	Spec
	conn  *duck.Conn
	shape *Shape
	// used holds the source's columns that have to be read.
	used map[string]bool
}

func (b *binder) bind(ctx context.Context, listed []project.Column) error {
	s := b.shape
	if len(listed) == 0 {
		return fault.New("exclude leaves no column of %s", b.Table.Ref).Fix("take at least one out of exclude")
	}
	for _, name := range b.Object.Exclude {
		b.markSecret(name)
	}
	types := make([]change.Type, len(listed))
	for i, def := range listed {
		if def.Mask != "" {
			b.markSecret(def.SourceColumn)
		}
		var err error
		if types[i], err = b.declaredType(ctx, def); err != nil {
			return fault.At(def.At.String(), err)
		}
	}
	for i, def := range listed {
		if err := b.add(ctx, def, types[i]); err != nil {
			return err
		}
	}
	for _, name := range b.Table.Key {
		i := slices.IndexFunc(s.columns, func(c column) bool { return c.source == name })
		if i < 0 {
			return fault.At(b.Object.At.String(), fault.New("the target leaves out %s, which is part of the key of %s", name, b.Table.Ref).Fix("keep the column, or set another key:"))
		}
		s.Target.Key = append(s.Target.Key, s.Target.Columns[i].Name)
	}
	return b.bindFilter(ctx)
}

// markSecret keeps the values of a source's column, if it has one of that name, out of errors.
func (b *binder) markSecret(name string) {
	if i := b.columnIndex(name); i >= 0 {
		b.shape.secret = append(b.shape.secret, b.Table.Columns[i].Name, b.Table.Columns[i].Spelled())
	}
}

// bindFilter joins filter and deleted_when, and hands the source as much of them as it can test.
func (b *binder) bindFilter(ctx context.Context) error {
	s, columns := b.shape, b.used
	b.used = map[string]bool{}
	var parts []column
	for _, sql := range []project.SQL{b.Object.Filter, b.Object.Delta.DeletedWhen} {
		flags := len(parts) == 1
		if sql.Text == "" || flags && b.Object.Deletes == project.IgnoreDeletes {
			parts = append(parts, column{})
			continue
		}
		c, t, err := b.expression(ctx, sql)
		if err != nil {
			return err
		} else if t != change.Boolean {
			return mistakeIn(sql, fault.Invalidf("%s is of type %s, not boolean", []string{"the filter", "deleted_when"}[len(parts)], t).Fix("write a condition, such as country = 'DE'"))
		}
		if c.value, err = b.collate(ctx, c); err != nil {
			return fault.At(sql.At.String(), err)
		}
		parts, s.filterAt = append(parts, c), cmp.Or(s.filterAt, sql.At)
	}
	s.filtered = slices.Collect(maps.Keys(b.used))
	maps.Copy(b.used, columns)
	filter, deleted := parts[0], parts[1]
	s.filter = filter
	if deleted.value != "" {
		s.filter.value, s.filter.tree = deleted.value+" is not true", deleted.tree
		if filter.value != "" {
			s.filter.value, s.filter.tree = filter.value+" and "+s.filter.value, sqlast.Operator("OPERATOR_COALESCE", filter.tree, deleted.tree)
		}
	}
	if filter.value == "" {
		return nil
	}
	// A column that is read as text is no text in the source.
	testable := s.Source
	testable.Columns = slices.DeleteFunc(slices.Clone(s.Source.Columns), func(c connector.Column) bool { return c.Type != b.Table.Columns[b.columnIndex(c.Name)].Type })
	var err error
	s.Source.Where, err = Pushdown(ctx, b.conn, filter.tree, testable)
	return fault.At(b.Object.Filter.At.String(), err)
}

// declaredType returns the type that a column asks for, if any. One that asks
// for text is read as text, so that it takes values that no other type holds.
func (b *binder) declaredType(ctx context.Context, def project.Column) (change.Type, error) {
	if def.Type == "" {
		return "", nil
	}
	t, err := typeNamed(ctx, b.conn, def.Type)
	if i := b.columnIndex(def.SourceColumn); i >= 0 && t == change.Varchar {
		b.shape.Source.Columns[i].Type, b.shape.Source.Columns[i].Unbounded = t, false
	}
	return t, err
}

func (b *binder) add(ctx context.Context, def project.Column, declared change.Type) error {
	c, t, err := b.origin(ctx, def)
	if err != nil {
		return err
	}
	switch {
	case def.Mask != "":
		for _, name := range c.reads {
			b.markSecret(name)
		}
		if b.shape.maskKey, err = b.MaskKey(); err != nil {
			return err
		}
		c.value, t, b.shape.Masks[def.Name] = Masked(c.value, t), change.Varchar, fingerprint(b.shape.maskKey)
		if declared != "" && declared != t {
			return fault.At(def.At.String(), fault.Invalidf("the masked column %s is text", def.Name).Fix("take its type: out"))
		}
		c.lenient = c.value
	case declared != "":
		c, t = b.convert(c, def.Name, t, declared), declared
	}
	b.shape.columns = append(b.shape.columns, c)
	b.shape.Target.Columns = append(b.shape.Target.Columns, change.Column{Name: def.Name, Type: t})
	return nil
}

func (b *binder) origin(ctx context.Context, def project.Column) (column, change.Type, error) {
	switch {
	case def.Constant != nil:
		return column{value: ident.Literal(*def.Constant)}, change.Varchar, nil
	case def.Expression.Text != "":
		return b.expression(ctx, def.Expression)
	}
	columns := b.shape.Source.Columns
	i := b.columnIndex(def.SourceColumn)
	if i < 0 {
		_, err := Find(b.Table, def.SourceColumn)
		return column{}, "", fault.At(def.At.String(), err)
	}
	name := columns[i].Name
	b.used[name] = true
	return column{value: ident.Quote(name), lenient: ident.Quote(name), source: name}, columns[i].Type, nil
}

// columnIndex finds a column of the source, or returns -1.
func (b *binder) columnIndex(name string) int { return b.Table.ColumnIndex(name) }

// emptySource returns a relation with the columns that are read so far, and no rows.
func (b *binder) emptySource() string {
	columns := []change.Column{{Name: "_weir_row", Type: change.Integer}}
	for _, c := range b.shape.Source.Columns {
		if b.used[c.Name] {
			columns = append(columns, c.Column)
		}
	}
	return "(" + duck.NoRows(columns) + ")"
}
