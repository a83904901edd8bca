package hanafunc

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/sql/sqlast"
)

// maxFormatBytes bounds the macro that a format becomes.
const maxFormatBytes = 256

var parsedAs = map[string]string{"to_date": "date", "to_time": "time", "to_timestamp": "timestamp", "to_seconddate": "timestamp_s"}

// specialize returns a macro for a call that depends on a constant, such as a
// format, or nothing if the function's own serves.
func specialize(name string, arguments []sqlast.Node) (f function, err error) {
	switch {
	case name == "map":
		return function{nil, mapping(len(arguments))}, nil
	case name == "to_decimal" && len(arguments) > 1:
		macro, err := decimal(arguments[1:])
		return function{noConversion, macro}, err
	case len(arguments) != 2 || name != "to_varchar" && parsedAs[name] == "":
		return f, nil
	}
	mask, ok := constant(arguments[1], "STRING")
	switch {
	case !ok || mask == "" || len(mask) > maxFormatBytes:
		err = fault.Invalidf("a format must be a text constant of at most %d bytes", maxFormatBytes).Fix("write it like 'YYYY-MM-DD'")
	case name != "to_varchar":
		f.conversions = noConversion
		f.macro, err = parseDate(mask, parsedAs[name])
	case strings.ContainsAny(mask, "09") && !dateElement.MatchString(mask):
		f.conversions = []string{"exact"}
		f.macro, err = formatNumber(mask)
	default:
		f = function{instant, formatDate(mask)}
	}
	return f, err
}

// noConversion is for a macro that has overloads of its own.
var noConversion = []string{""}

var dateElement = regexp.MustCompile(`(?i)YY|MM|DD|HH|MI|SS|FF\d`)

// mapping is MAP(x, search, result, ... [, default]).
func mapping(arguments int) string {
	parameters, body := "x", ""
	for i := 1; i < arguments; i++ {
		parameters += fmt.Sprintf(", a%d", i)
		if i%2 == 0 {
			body += fmt.Sprintf(" when x is not distinct from a%d then a%d", i-1, i)
		} else if i == arguments-1 {
			body += fmt.Sprintf(" else a%d", i)
		}
	}
	return "(" + parameters + ") as case" + body + " end"
}

// decimal cuts digits off where a cast would round. A float goes by way of its
// shortest text, or 0.29 would become 0.28.
func decimal(digits []sqlast.Node) (string, error) {
	number := func(i int) int {
		if i >= len(digits) {
			return 0
		}
		text, _ := constant(digits[i], "INTEGER")
		n, err := strconv.Atoi(text)
		if err != nil {
			return -1
		}
		return n
	}
	precision, scale := number(0), number(1)
	if len(digits) > 2 || precision < 1 || precision > change.MaxPrecision || scale < 0 || scale > precision {
		return "", fault.Invalidf("TO_DECIMAL takes a constant precision from 1 to %d and a scale up to it", change.MaxPrecision).
			Fix("write it like TO_DECIMAL(x, 15, 2)")
	}
	result, rest := change.Decimal(precision, scale), ", p, s"[:3*len(digits)]
	fromText := fmt.Sprintf(`if(x::varchar ilike '%%e%%', trunc(x::varchar::%s, %d)::%s, regexp_replace(x::varchar, '(\.\d{%[2]d})\d+', '\1')::%[3]s)`,
		change.Decimal(change.MaxPrecision, change.MaxPrecision-precision+scale), scale, result)
	return fmt.Sprintf("(x varchar%[1]s) as %[2]s, (x%[1]s) as if(typeof(x) in ('DOUBLE', 'FLOAT'), %[2]s, trunc(x, %[3]d)::%[4]s)",
		rest, fromText, scale, result), nil
}
