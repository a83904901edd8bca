package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/render"
)

// rowPrinter prints a result part by part. Its writer keeps the first error.
type rowPrinter interface {
	write(rows [][]*string)
	end()
}

var formats = map[string]func(*bufio.Writer, []api.SQLColumn) rowPrinter{
	"table": newTablePrinter, "csv": newCSVPrinter, "json": newJSONPrinter,
}

var numericType = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))$`)

func isNumeric(column api.SQLColumn) bool { return numericType.MatchString(string(column.Type)) }

func header(columns []api.SQLColumn) []*string {
	names := make([]*string, len(columns))
	for i := range columns {
		names[i] = &columns[i].Name
	}
	return names
}

// csvPrinter is not encoding/csv, which writes NULL and the empty text alike.
type csvPrinter struct{ *bufio.Writer }

func newCSVPrinter(w *bufio.Writer, columns []api.SQLColumn) rowPrinter {
	p := csvPrinter{w}
	p.write([][]*string{header(columns)})
	return p
}

func (p csvPrinter) write(rows [][]*string) {
	var line []byte
	for _, row := range rows {
		line = line[:0]
		for _, value := range row {
			switch {
			case value == nil:
			case *value == "" || strings.ContainsFunc(*value, func(r rune) bool { return r == ',' || r == '"' || r == '\r' || r == '\n' }):
				line = append(append(append(line, '"'), strings.ReplaceAll(*value, `"`, `""`)...), '"')
			default:
				line = append(line, *value...)
			}
			line = append(line, ',')
		}
		line[len(line)-1] = '\n'
		_, _ = p.Write(line)
	}
}

func (csvPrinter) end() {}

// jsonPrinter prints an array with an object for each row. Numbers keep all their digits.
type jsonPrinter struct {
	*bufio.Writer
	keys []string
	// bare marks the columns whose text is JSON, but for NaN and infinity.
	bare   []bool
	opened bool
}

func newJSONPrinter(w *bufio.Writer, columns []api.SQLColumn) rowPrinter {
	p, taken := &jsonPrinter{Writer: w}, map[string]bool{}
	for _, column := range columns {
		name := column.Name
		for n := 1; taken[name]; n++ {
			name = fmt.Sprintf("%s_%d", column.Name, n)
		}
		taken[name] = true
		p.keys = append(p.keys, string(appendJSON(nil, name))+": ")
		p.bare = append(p.bare, column.Nested || column.Type == change.Boolean || isNumeric(column))
	}
	return p
}

func appendJSON(line []byte, text string) []byte {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return append(append(append(line, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // every string has a JSON form
	return append(line, quoted...)
}

func (p *jsonPrinter) write(rows [][]*string) {
	var line []byte
	for _, row := range rows {
		line = append(line[:0], ",\n  {"...)
		if !p.opened {
			line[0], p.opened = '[', true
		}
		for i, value := range row {
			line = append(line, p.keys[i]...)
			switch {
			case value == nil:
				line = append(line, "null"...)
			case p.bare[i] && strings.HasPrefix(strings.TrimPrefix(*value, "-"), "."): // as a DECIMAL(2,2) is cast
				line = append(line, strings.Replace(*value, ".", "0.", 1)...)
			case p.bare[i] && json.Valid([]byte(*value)):
				line = append(line, *value...)
			default:
				line = appendJSON(line, *value)
			}
			line = append(line, ", "...)
		}
		_, _ = p.Write(append(line[:len(line)-2], '}'))
	}
}

func (p *jsonPrinter) end() {
	if p.opened {
		fmt.Fprintln(p, "\n]")
	} else {
		fmt.Fprintln(p, "[]")
	}
}

// tablePrinter lines values up. It never cuts one: the first part of a result
// sets the widths, and a longer value after it pushes the rest of its line along.
type tablePrinter struct {
	*bufio.Writer
	columns []api.SQLColumn
	widths  []int
	right   []bool
	rows    int
}

// widestColumn keeps one long value from padding every row.
const widestColumn = 80

func newTablePrinter(w *bufio.Writer, columns []api.SQLColumn) rowPrinter {
	return &tablePrinter{Writer: w, columns: columns}
}

var escapes = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`)

func cell(value *string) string {
	if value == nil {
		return "NULL"
	}
	return printable(escapes.Replace(*value))
}

func (p *tablePrinter) write(rows [][]*string) {
	if p.widths == nil {
		p.begin(rows)
	}
	for _, row := range rows {
		p.line(row)
	}
	p.rows += len(rows)
}

func (p *tablePrinter) begin(rows [][]*string) {
	names, rules := header(p.columns), make([]*string, len(p.columns))
	p.widths = make([]int, len(names))
	for _, row := range append(slices.Clip(rows), names) {
		for i, value := range row {
			p.widths[i] = max(p.widths[i], min(runewidth.StringWidth(cell(value)), widestColumn))
		}
	}
	for i, column := range p.columns {
		rules[i], p.right = new(strings.Repeat("-", p.widths[i])), append(p.right, isNumeric(column))
	}
	p.line(names)
	p.line(rules)
}

func (p *tablePrinter) line(row []*string) {
	var line strings.Builder
	for i, value := range row {
		if p.right[i] {
			line.WriteString(runewidth.FillLeft(cell(value), p.widths[i]) + "  ")
		} else {
			line.WriteString(runewidth.FillRight(cell(value), p.widths[i]) + "  ")
		}
	}
	fmt.Fprintln(p, strings.TrimRight(line.String(), " "))
}

func (p *tablePrinter) end() { fmt.Fprintf(p, "(%s)\n", render.Count(p.rows, "row")) }
