package datasphere

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"weir/internal/data/change"
	"weir/internal/project/yamledit"
)

// definition converts a table or a view.
func (c *converter) definition(name string, d *value) (*value, error) {
	switch kind := d.Get("kind").String(); {
	case kind == "context" || kind == "type" || c.activeSide(name) != name:
		return nil, nil
	case kind != "entity":
		return nil, refuse("weir has nothing like a definition of kind %q", kind)
	}
	if d.Get("@DataWarehouse.dataAccessControl.usage") != nil {
		c.note("its data access controls are left out: whoever may read the space sees all rows")
	}
	switch pattern := at(d, "@ObjectModel.modelingPattern", "#").String(); {
	case d.Get("@DataWarehouse.delta") != nil:
		return c.table(name, d)
	case d.Get("@DataWarehouse.remote.connection") != nil:
		return c.remoteTable(name, d)
	case d.Get("@DataWarehouse.external.schema") != nil:
		c.note("it was an Open SQL object of %s", d.Get("@DataWarehouse.external.schema").String())
	case pattern == "ANALYTICAL_CUBE" && d.Get("@DataWarehouse.editorType") != nil:
		return nil, refuse("weir has no analytic models")
	case d.Get("@DataWarehouse.tableFunction.script") != nil:
		c.current.Kind = "view"
		return nil, refuse("it is written in SQLScript; rewrite it as a query or a procedure")
	case d.Get("@DataWarehouse.dataAccessControl.definition") != nil:
		return nil, refuse("weir has no data access controls")
	case hasQuery(d):
		return c.view(name, d)
	case c.current.Name.Space != c.Space:
		c.current.SharedWith = c.Space
		c.note("it was shared from another space, and the export has only its columns: this empty table stands in for it")
	}
	return c.table(name, d)
}

// activeSide returns the name under which users know a table: for the physical side of a delta table, the other's.
func (c *converter) activeSide(name string) string {
	d := c.byName[name]
	if d.Get("@DataWarehouse.delta") == nil || at(d, "@DataWarehouse.delta", "type", "#").String() == "ACTIVE" {
		return name
	}
	if active := cmp.Or(d.Get("@DataWarehouse.enclosingObject").String(), strings.TrimSuffix(name, "_Delta")); c.byName[active] != nil {
		return active
	}
	return name
}

// changeColumns returns the columns in which a delta table's physical side says how and when a row changed.
func changeColumns(d *value) []string {
	delta := d.Get("@DataWarehouse.delta")
	return slices.DeleteFunc([]string{at(delta, "modeElement", "=").String(), at(delta, "dateTimeElement", "=").String()}, func(name string) bool { return name == "" })
}

// column is an element that holds values.
type column struct {
	name, label, kind string
	key               bool
}

func isAssociation(element *value) bool {
	return slices.Contains([]string{"cds.Association", "cds.Composition"}, element.Get("type").String())
}

func (c *converter) columnsOf(d *value) (columns []column, err error) {
	for name, element := range pairs(d.Get("elements")) {
		switch {
		case isAssociation(element):
			c.note("the association %s is left out", name)
			continue
		case slices.Contains(changeColumns(d), name):
			continue
		case element.Get("default") != nil:
			c.note("the default of %s is left out", name)
		}
		kind, err := c.typeOf(element)
		if err != nil {
			return nil, refuse("column %s: %v", name, err)
		}
		columns = append(columns, column{name, labelOf(element), kind, isTrue(element.Get("key"))})
	}
	if len(columns) == 0 {
		return nil, refuse("it has no columns")
	}
	return columns, nil
}

func keyOf(d *value) (key []string) {
	for name, element := range pairs(d.Get("elements")) {
		if isTrue(element.Get("key")) && !isAssociation(element) {
			key = append(key, name)
		}
	}
	return key
}

var types = map[string]string{
	"String": "varchar", "LargeString": "varchar", "UUID": "varchar", "hana.NCHAR": "varchar", "hana.CHAR": "varchar", "hana.VARCHAR": "varchar", "hana.CLOB": "varchar",
	"Boolean": "boolean", "UInt8": "smallint", "hana.TINYINT": "smallint", "Int16": "smallint", "hana.SMALLINT": "smallint",
	"Integer": "integer", "Int32": "integer", "Integer64": "bigint", "Int64": "bigint", "Double": "double", "hana.REAL": "float",
	"Date": "date", "Time": "time", "DateTime": "timestamp", "Timestamp": "timestamp",
	"Binary": "blob", "LargeBinary": "blob", "hana.BINARY": "blob",
}

// floatingDecimal stands for a decimal whose point may be anywhere.
const floatingDecimal = "decimal(38,10)"

func (c *converter) typeOf(element *value) (string, error) {
	for range 10 {
		if named := c.byName[element.Get("type").String()]; named.Get("kind").String() == "type" {
			element = named
		}
	}
	switch name := strings.TrimPrefix(element.Get("type").String(), "cds."); name {
	case "Decimal", "DecimalFloat", "hana.SMALLDECIMAL":
		precision, _ := strconv.Atoi(element.Get("precision").String())
		scale, err := strconv.Atoi(cmp.Or(element.Get("scale").String(), "0"))
		if name == "Decimal" && err == nil && 0 <= scale && scale <= precision && 0 < precision && precision <= change.MaxPrecision {
			return strings.ToLower(string(change.Decimal(precision, scale))), nil
		}
		c.note("decimals with a floating point are %s", floatingDecimal)
		return floatingDecimal, nil
	case "hana.ST_GEOMETRY", "hana.ST_POINT":
		c.note(spatialNote)
		return "varchar", nil
	default:
		if types[name] == "" {
			return "", refuse("weir has no type like %q", element.Get("type").String())
		}
		return types[name], nil
	}
}

const spatialNote = "spatial values are text, such as POINT(1 2), without their reference system"

// table declares a table that a flow owns only by its description, and any other as an open one.
func (c *converter) table(name string, d *value) (*value, error) {
	if writer := c.writers[name]; writer != "" {
		c.note("%s creates it", c.reference(writer))
		return &value{Kind: yamledit.Map}, nil
	}
	columns, err := c.columnsOf(d)
	if d.Get("@DataWarehouse.delta") != nil {
		c.note("no flow in the export writes it, so it is an open table, which captures no changes; make it a flow's target to have them")
	}
	declared := make([]*value, len(columns))
	for i, column := range columns {
		if column.label == column.name {
			column.label = ""
		}
		declared[i] = object(field{"name", text(column.name)}, field{"type", text(column.kind)}, field{"description", text(column.label)})
	}
	return object(field{"open", flag(true)}, field{"key", texts(keyOf(d))}, field{"columns", list(declared...)}), err
}

func (c *converter) remoteTable(name string, d *value) (*value, error) {
	if c.StubSources {
		return c.table(name, d)
	}
	c.current.Kind = "remote_table"
	if d.Get("@DataWarehouse.remote.filter") != nil {
		return nil, refuse("it has a filter in a form that weir does not know")
	}
	path := strings.FieldsFunc(d.Get("@DataWarehouse.remote.entity").String(), func(r rune) bool { return r == '\x7f' })
	path = slices.DeleteFunc(path, func(part string) bool { return part == "<NULL>" })
	if len(path) == 0 {
		return nil, refuse("it does not say which table it stands for")
	}
	connection, err := c.connection(d.Get("@DataWarehouse.remote.connection").String(), "")
	var container, access string
	if len(path) > 1 {
		container = path[len(path)-2]
	}
	if c.refreshed[name] {
		access = "snapshot"
	}
	return object(field{"connection", text(connection)}, field{"container", text(container)}, field{"object", text(path[len(path)-1])},
		field{"access", text(access)}, field{"key", texts(keyOf(d))}), err
}

func (c *converter) view(name string, d *value) (*value, error) {
	c.current.Kind = "view"
	if len(keys(d.Get("params"))) > 0 {
		return nil, refuse("it has input parameters, which weir's views do not take; write a transformation flow with parameters")
	}
	sql, err := c.queryOf(d, false)
	return object(field{"persist", flag(c.refreshed[name])}, field{"sql", text(sql + "\n")}), err
}
