package odata

import (
	"slices"
	"strings"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

// maxOptionBytes bounds $filter and $select, so that an address with both, escaped, stays below the 8 kB that servers take.
const maxOptionBytes = 2000

var operators = map[connector.Operator]string{
	connector.In: "eq", connector.Less: "lt", connector.LessOrEqual: "le", connector.Greater: "gt", connector.GreaterOrEqual: "ge",
	connector.IsNull: "eq", connector.IsNotNull: "ne",
}

// filter returns a $filter that lets through at least the rows that meet a condition, or "".
func (s *set) filter(where connector.Condition) string {
	if text := where.Render(s.test); len(text) <= maxOptionBytes {
		return text
	}
	return ""
}

// filterKeys returns a $filter for the first of some keys, and the keys that it leaves.
func (s *set) filterKeys(table connector.Table, keys [][]string) (filter string, rest [][]string) {
	for rest = keys; len(rest) > 0; rest = rest[1:] {
		all := connector.Condition{Operator: connector.And}
		for i, name := range table.Key {
			column := table.Columns[table.Schema().Index(name)]
			all.Operands = append(all.Operands, connector.Condition{Operator: connector.In, Column: column, Values: rest[0][i : i+1]})
		}
		one := s.filter(all)
		switch {
		case one == "":
			return "", nil
		case filter == "":
			filter = one
		case len(filter)+len(one) > maxOptionBytes/2: // Servers also bound the number of terms.
			return filter, rest
		default:
			filter += " or " + one
		}
	}
	return filter, nil
}

func (s *set) test(c connector.Condition) string {
	p := s.byName[c.Column.Name]
	if p == nil || p.optional || p.Filterable == "false" || !connector.Testable(c.Column.Type) || c.Column.Type == change.Varchar && p.Column.Type != change.Varchar {
		return ""
	}
	if c.Column.Type == change.UUID && c.Operator.Orders() { // A service sorts them as its database does.
		return ""
	}
	name := strings.Join(p.path, "/")
	if c.Operator == connector.IsNull || c.Operator == connector.IsNotNull {
		// ABAP has no NULL, and its services take one for the empty text or for 0.
		if !s.v4 && !hasDate(c.Column.Type) {
			return ""
		}
		if c.Operator == connector.IsNull && hasDate(c.Column.Type) {
			return "(" + name + " eq null or " + name + " lt " + s.literal(p, afterZeroDates(c.Column.Type)) + ")"
		}
		return name + " " + operators[c.Operator] + " null"
	}
	tests := make([]string, len(c.Values))
	for i, value := range c.Values {
		if c.Column.Type == change.Timestamp || c.Column.Type == change.TimestampTZ {
			tests[i] = s.testMoment(name, p, c.Operator, value)
		} else if literal := s.literal(p, value); literal != "" {
			tests[i] = name + " " + operators[c.Operator] + " " + literal
		}
	}
	switch {
	case slices.Contains(tests, ""):
		return ""
	case len(tests) == 1:
		return tests[0]
	}
	return "(" + strings.Join(tests, " or ") + ")"
}

// afterZeroDates returns a date that every database accepts, and that sorts after the zero dates which arrive as NULL.
func afterZeroDates(t change.Type) string {
	if t == change.Date {
		return "1900-01-01"
	}
	return "1900-01-01T00:00:00"
}

// testMoment widens a test to whole seconds: a service may hold finer times than it sends, and refuse finer ones than it holds.
func (s *set) testMoment(name string, p *property, operator connector.Operator, value string) string {
	moment, err := time.Parse(time.DateTime, strings.TrimSuffix(value, "+00"))
	from := moment.Truncate(time.Second)
	until := from.Add(time.Second)
	if err != nil || from.Year() < 1 || until.Year() > 9999 {
		return ""
	}
	const layout = "2006-01-02T15:04:05"
	lower, upper := name+" ge "+s.literal(p, from.Format(layout)), name+" lt "+s.literal(p, until.Format(layout))
	switch operator {
	case connector.Greater, connector.GreaterOrEqual:
		return lower
	case connector.Less, connector.LessOrEqual:
		return upper
	}
	return "(" + lower + " and " + upper + ")"
}

// literal writes a value for a property, or "" if it can't.
func (s *set) literal(p *property, value string) string {
	v2 := func(prefix, suffix string) string {
		if s.v4 {
			return value
		}
		return prefix + value + suffix
	}
	if p.Column.Type == change.Date && len(value) != len(time.DateOnly) {
		return ""
	}
	switch p.edmProperty.Type {
	case "Edm.String":
		return ident.Literal(value)
	case "Edm.Guid":
		return v2("guid'", "'")
	case "Edm.Int64":
		return v2("", "L")
	case "Edm.Decimal":
		value = string(change.PlainNumber([]byte(value)))
		return v2("", "M")
	case "Edm.DateTimeOffset":
		value += "Z"
		return v2("datetimeoffset'", "'")
	case "Edm.DateTime":
		if p.Column.Type == change.Date {
			value += "T00:00:00"
		}
		return "datetime'" + value + "'"
	}
	return value
}
