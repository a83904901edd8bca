package datasphere

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// ownSpace is the connection that stands for Datasphere itself.
const ownSpace = "$DWC"

// endpoint is where a replication flow reads or writes. Its connection is empty for local tables.
type endpoint struct {
	connection, container string
	kind                  project.ConnectionType
}

func (c *converter) endpoint(system *value) (e endpoint, err error) {
	id, theirs := system.Get("connectionId").String(), system.Get("connectionType").String()
	if id == ownSpace {
		return e, nil
	}
	e.connection, err = c.connection(id, theirs)
	// An ABAP container, such as /CDS_EXTRACTION, is no OData service.
	e.kind = c.weirType(theirs)
	if e.kind.Name != abapType {
		e.container = strings.Trim(system.Get("container").String(), "/")
	}
	return e, err
}

func (e endpoint) value() *value {
	return object(field{"connection", text(e.connection)}, field{"container", text(e.container)})
}

func (c *converter) replicationFlow(name string, flow *value) (*value, error) {
	contents := flow.Get("contents")
	tasks := slices.DeleteFunc(slices.Clone(items(contents.Get("replicationTasks"))), func(task *value) bool {
		return c.StubSources && c.byName[at(task, "targetObject", "name").String()] != nil
	})
	if c.StubSources && len(tasks) == 0 {
		return nil, nil
	}
	source, err := c.endpoint(first(contents.Get("sourceSystem")))
	if err != nil {
		return nil, err
	}
	target, err := c.endpoint(first(contents.Get("targetSystem")))
	if err != nil {
		return nil, err
	}
	if len(target.kind.Target.Formats) > 0 {
		c.note("the target's format is weir's default; set format: if it was another")
	}
	var objects []*value
	var intervals []time.Duration
	for _, task := range tasks {
		o, err := c.replicationObject(name, task, source, target)
		if err != nil {
			return nil, refuse("%s: %v", at(task, "sourceObject", "name").String(), err)
		}
		objects = append(objects, o)
		if task.Get("loadType").String() != "INITIAL" {
			seconds, err := strconv.ParseInt(task.Get("deltaCheckInterval").String(), 10, 32)
			if err != nil || seconds < 0 {
				seconds = 3600
			}
			intervals = append(intervals, time.Duration(seconds)*time.Second)
		}
	}
	return object(field{"source", source.value()}, field{"target", target.value()}, field{"delta", c.delta(contents, source, intervals)}, field{"objects", list(objects...)}), nil
}

func (c *converter) delta(contents *value, source endpoint, intervals []time.Duration) *value {
	if len(intervals) == 0 {
		return nil
	}
	var method, interval string
	if slices.Equal(source.kind.Source.Methods, []string{"trigger"}) {
		method = "trigger"
		c.note("it finds changes by triggers, which its first run installs in the source")
	}
	if trigger := cmp.Or(contents.Get("deltaLoadTrigger").String(), "ON_DELTA_INTERVAL"); trigger == "ON_DELTA_INTERVAL" {
		interval = project.Duration(slices.Min(intervals)).String()
		c.note("it takes the changes of all its objects every %s", interval)
	}
	return object(field{"method", text(method)}, field{"interval", text(interval)})
}

var loadTypes = map[string]string{"INITIAL": "initial_only", "REPLICATE": "", "DELTA": "delta_only"}

func (c *converter) replicationObject(flow string, task *value, source, target endpoint) (*value, error) {
	from, to := at(task, "sourceObject", "name").String(), at(task, "targetObject", "name").String()
	loadType, known := loadTypes[task.Get("loadType").String()]
	if !known || from == "" {
		return nil, refuse("weir does not know the load type %q", task.Get("loadType").String())
	}
	if source.connection == "" {
		from = c.reference(c.activeSide(from))
	}
	var key []string
	to = cmp.Or(to, from)
	if target.connection == "" {
		to = c.activeSide(to)
		if err := c.setWriter(flow, to); err != nil {
			return nil, err
		}
		key, to = keyOf(c.byName[to]), c.reference(to)
	}
	write := ""
	if isTrue(task.Get("truncate")) {
		write = "replace"
	} else if loadType == "initial_only" && (len(key) > 0 || target.connection != "") {
		write = "upsert"
	}
	filter, err := c.filter(at(task, "transform", "filters"))
	if to == from {
		to = ""
	}
	o := object(field{"name", text(from)}, field{"target", text(to)}, field{"load_type", text(loadType)}, field{"write", text(write)},
		field{"key", texts(key)}, field{"filter", text(filter)}, field{"columns", c.mappedColumns(at(task, "transform", "attributeMappings"))})
	if len(o.Keys) == 1 {
		return text(from), err
	}
	return o, err
}

// setWriter notes that a flow writes a table.
func (c *converter) setWriter(flow, table string) error {
	if other := c.writers[table]; other != "" {
		return refuse("it writes %s, and so does %s; in weir a table has one writer, so join the two with a union", table, other)
	}
	c.writers[table] = flow
	return nil
}

var quotedName = regexp.MustCompile(`^"([^"]+)"$`)

// mapping returns the column that an attribute mapping fills, and from which column or else by which SQL.
func (c *converter) mapping(m *value) (target, source, sql string) {
	target, sql = m.Get("target").String(), strings.TrimSpace(m.Get("expression").String())
	if match := quotedName.FindStringSubmatch(sql); match != nil {
		return target, match[1], ""
	}
	return target, m.Get("source").String(), c.asTyped(sql)
}

func (c *converter) mappedColumns(mappings *value) *value {
	var columns []*value
	for _, m := range items(mappings) {
		switch target, source, sql := c.mapping(m); {
		case target == "Change_Type" || target == "Change_Date" || strings.HasPrefix(target, "__"): // weir keeps these itself.
		case target == source:
			columns = append(columns, text(target))
		default:
			columns = append(columns, object(field{"name", text(target)}, field{"source_column", text(source)}, field{"expression", text(sql)}))
		}
	}
	return list(columns...)
}

var comparisons = map[string]string{
	"=": "=", "!=": "<>", "<>": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">=",
	"EQ": "=", "NE": "<>", "LT": "<", "LE": "<=", "GT": ">", "GE": ">=",
}

// filter joins the tests of one column by OR and the columns by AND, as Datasphere does.
func (c *converter) filter(filters *value) (string, error) {
	var all []string
	for _, f := range items(filters) {
		var included []string
		for _, element := range items(f.Get("elements")) {
			var test string
			column := c.identifier(f.Get("name").String())
			switch comparison, low := strings.ToUpper(element.Get("comparison").String()), element.Get("low"); {
			case low != nil && comparisons[comparison] != "":
				test = column + " " + comparisons[comparison] + " " + literalOf(low.String())
			case low != nil && element.Get("high") != nil && (comparison == "BETWEEN" || comparison == "BT"):
				test = column + " between " + literalOf(low.String()) + " and " + literalOf(element.Get("high").String())
			default:
				return "", refuse("it has a filter that weir does not know: %.80s", element.JSON())
			}
			if isTrue(element.Get("isExcluding")) {
				all = append(all, "not ("+test+")")
			} else {
				included = append(included, test)
			}
		}
		switch {
		case len(items(f.Get("elements"))) == 0:
			return "", refuse("it has a filter that weir does not know: %.80s", f.JSON())
		case len(included) > 1:
			all = append(all, "("+strings.Join(included, " or ")+")")
		default:
			all = append(all, included...)
		}
	}
	if filters != nil && filters.Kind != yamledit.List && filters.Kind != yamledit.Null {
		return "", refuse("it has a filter that weir does not know: %.80s", filters.JSON())
	}
	return strings.Join(all, " and "), nil
}
