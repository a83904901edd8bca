package datasphere

import (
	"cmp"
	"slices"
	"strings"

	"weir/internal/project/yamledit"
)

func configOf(process *value) *value { return at(process, "metadata", "config") }

func (c *converter) transformationFlow(name string, flow *value) (*value, error) {
	var view, target *value
	for _, process := range pairs(at(flow, "contents", "processes")) {
		switch component := process.Get("component").String(); {
		case view == nil && (component == "com.sap.dwc.viewtransform" || component == "com.sap.dwc.sqltransform"):
			view = configOf(process).Get("definition")
		case target == nil && component == "com.sap.dwc.target":
			target = configOf(process)
		default:
			return nil, refuse("weir does not know its operator %s", component)
		}
	}
	if !hasQuery(view) || target.Get("name").String() == "" {
		return nil, refuse("it has no query and target that weir can read; one in SQLScript has to be rewritten")
	}
	table, loadType := c.activeSide(target.Get("name").String()), at(flow, "contents", "metadata", "loadType").String()
	key, delta := keyOf(cmp.Or(c.byName[table], target.Get("definition"))), loadType == "INITIAL_AND_DELTA"
	if !delta && loadType != "INITIAL_ONLY" {
		return nil, refuse("weir does not know the load type %q", loadType)
	}
	sql, err := c.queryOf(view, delta)
	if err != nil {
		return nil, err
	}
	if columns := c.selectList(target.Get("attributeMappings"), table); len(columns) > 0 {
		columns = append(columns, c.unmapped(target.Get("attributeMappings"), table)...)
		sql = "select\n" + indent(strings.Join(columns, ",\n")) + "\nfrom (\n" + indent(sql) + "\n)"
	}
	converted := object(field{"target", text(c.reference(table))}, field{"key", texts(key)}, field{"parameters", parametersOf(cmp.Or(flow.Get("params"), view.Get("params")))}, field{"sql", text(sql + "\n")})
	if !delta {
		converted = converted.With("load_type", text("initial_only"), 1).With("write", text(writeOf(isTrue(target.Get("truncate")), len(key) > 0)), 2)
	}
	return converted, c.setWriter(name, table)
}

func writeOf(truncates, upserts bool) string {
	switch {
	case truncates:
		return "replace"
	case upserts:
		return "upsert"
	}
	return "append"
}

func parametersOf(params *value) *value {
	var fields []field
	for name, parameter := range pairs(params) {
		given := parameter.Get("default")
		fields = append(fields, field{name, yamledit.Text(cmp.Or(given.Get("val").String(), given.String()))})
	}
	return object(fields...)
}

// selectList returns attribute mappings as a query's columns. Those of a table get its types, where they are no text.
func (c *converter) selectList(mappings *value, table string) (columns []string) {
	for _, m := range items(mappings) {
		target, source, sql := c.mapping(m)
		if table != "" && (target == "Change_Type" || target == "Change_Date") {
			continue
		}
		if source != "" {
			sql = c.identifier(source)
		}
		if element := at(c.byName[table], "elements", target); element != nil {
			if kind, err := c.typeOf(element); err == nil && kind != "varchar" {
				sql = "cast(" + sql + " as " + kind + ")"
			}
		}
		if name := c.identifier(target); sql != name {
			sql += " as " + name
		}
		columns = append(columns, sql)
	}
	return columns
}

// unmapped returns the columns of a table that no mapping fills, as NULL, since views may read them.
func (c *converter) unmapped(mappings *value, table string) (columns []string) {
	for name, element := range pairs(c.byName[table].Get("elements")) {
		mapped := slices.ContainsFunc(items(mappings), func(m *value) bool { return m.Get("target").String() == name })
		if mapped || slices.Contains(changeColumns(c.byName[table]), name) {
			continue
		}
		if kind, err := c.typeOf(element); err == nil {
			c.note("nothing is mapped to %s, so it is NULL", name)
			columns = append(columns, "cast(null as "+kind+") as "+c.identifier(name))
		}
	}
	return columns
}

func (c *converter) dataFlow(_ string, flow *value) (*value, error) {
	contents := flow.Get("contents")
	inputs := map[string]string{}
	for _, wire := range items(contents.Get("connections")) {
		inputs[at(wire, "tgt", "process").String()] = at(wire, "src", "process").String()
	}
	var steps []field
	var target *value
	for name, process := range pairs(contents.Get("processes")) {
		step, err := c.step(process, inputs[name])
		if err != nil {
			return nil, err
		}
		steps = append(steps, field{name, step})
		if process.Get("component").String() == producer {
			if target != nil {
				return nil, refuse("it has more than one target")
			}
			target = configOf(process)
		}
	}
	table, mode := target.Get("dwcEntity").String(), target.Get("mode").String()
	if table == "" || !slices.Contains([]string{"append", "truncate", "delete"}, mode) {
		return nil, refuse("it has no target table, or the unknown mode %q", mode)
	}
	write := writeOf(mode == "truncate", isTrue(target.Get("upsert")))
	if mode == "delete" {
		write = mode
	}
	if len(keys(contents.Get("parameters"))) > 0 {
		return nil, refuse("it has input parameters in a form that weir does not know")
	}
	// A step follows the one that it reads.
	depth := func(f field) (n int) {
		for name := f.key; inputs[name] != "" && n <= len(steps); name = inputs[name] {
			n++
		}
		return n
	}
	slices.SortStableFunc(steps, func(a, b field) int { return depth(a) - depth(b) })
	return object(field{"target", text(c.reference(table))}, field{"write", text(write)}, field{"key", texts(keyOf(c.byName[table]))}, field{"steps", object(steps...)}), nil
}

const producer = "com.sap.database.table.producer"

func (c *converter) step(process *value, input string) (*value, error) {
	config := configOf(process)
	from := field{"input", text(input)}
	switch component := process.Get("component").String(); component {
	case "com.sap.database.table.consumer":
		table := config.Get("dwcEntity").String()
		if table == "" {
			return nil, refuse("it reads a connection directly, in a form that weir does not know")
		}
		return object(field{"table", text(c.reference(table))}), nil
	case "com.sap.dataflow.projection", producer:
		filter := config.Get("filter")
		if filter != nil && filter.Kind != yamledit.Scalar && filter.Kind != yamledit.Null {
			return nil, refuse("it has a filter that weir does not know: %.80s", filter.JSON())
		}
		c.note("its expressions are taken as SQL; Datasphere's data flows have a few functions of their own")
		if filter.String() != "" {
			c.note("its filter is applied before its projection's new columns")
		}
		return object(from, field{"filter", text(c.asTyped(filter.String()))}, field{"select", texts(c.selectList(config.Get("attributeMappings"), ""))}), nil
	case "com.sap.dataflow.sandboxPythonOperator":
		script := strings.ReplaceAll(config.Get("script").String(), "\r\n", "\n")
		return object(from, field{"python", text(strings.TrimRight(script, "\n") + "\n")}), nil
	default:
		return nil, refuse("weir does not know its operator %s; write it as a step", component)
	}
}
