package project

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Input is how a source reads an object. Each type of connection says which of these keys apply to it: see SourceType.
// A hash of its JSON form is stored with each table of files.
type Input struct {
	// The format of files or messages, if their extension or content does not say it.
	Format string `json:"format,omitempty"`
	// The encoding of CSV or JSON files that are not UTF-8, such as windows-1252 or utf-16.
	Encoding string `json:"encoding,omitempty"`
	// The character between a CSV file's fields, or tab; without it, the one of , ; | and tab that fits.
	Separator string `json:"separator,omitempty"`
	// The character around a CSV file's fields, if it is not ", or none.
	Quote string `json:"quote,omitempty"`
	// What stands before a quote inside a quoted field: " or \; without it, " unless only \ fits.
	Escape string `json:"escape,omitempty"`
	// With false, the first row is data, and the columns are column1, column2 and so on.
	Header *bool `json:"header,omitempty"`
	// How many lines or rows lie above the header; without it, those that are clearly a title.
	SkipRows *int `json:"skip_rows,omitempty" range:"0,1000000"`
	// The sheet of an Excel file; without it, the first that is neither hidden nor a cover.
	Sheet string `json:"sheet,omitempty"`
	// The key under which a JSON file has its list of rows, such as value or d.results.
	Records string `json:"records,omitempty"`
	// What stands before a number's decimal places: a point or a comma.
	DecimalSeparator string `json:"decimal_separator,omitempty"`
	// How dates are written, such as DD/MM/YYYY or %m/%d/%y.
	DateFormat string `json:"date_format,omitempty"`
	// What the numbers count that the source has for dates and times: since 1970, or Julian days. Without it, their size has to show that.
	DateNumbers string `json:"date_numbers,omitempty" enum:"seconds,milliseconds,microseconds,julian_days"`
	// Texts that stand for NULL, beside the empty field.
	NullValues []string `json:"null_values,omitempty"`
	// By the name of a column, its type; the others' are decided by all their values.
	Types map[string]string `json:"types,omitempty"`
	// With skip, the source passes over messages that are neither JSON objects nor Avro records, or lack their key. With skip_unregistered, also those whose schema the registry does not have.
	BadMessages string `json:"bad_messages,omitempty" enum:"fail,skip,skip_unregistered"`
	// How long a file must have been unchanged to count as whole; without it, 1s.
	Settle *Duration `json:"settle,omitempty"`

	// Implied are types like Types, for columns that need not be there. Except are patterns of files to leave out.
	Implied map[string]string `json:"implied,omitempty" file:"-"`
	Except  []string          `json:"except,omitempty" file:"-"`
	// Keyed is set if the object states its key.
	Keyed bool `json:"keyed,omitempty" file:"-"`
	// Key has the source's columns of the key that the object states.
	Key []string `json:"-" file:"-"`
	// Secret are the columns whose values no message shows.
	Secret []string `json:"secret,omitempty" file:"-"`

	Own Own `json:"own,omitempty" file:"-" own:"source"`
}

// Check returns what is wrong with each key.
func (in Input) Check() Problems {
	problems := Problems{}
	_, problems["separator"] = character("separator", in.Separator, "tab")
	_, problems["quote"] = character("quote", in.Quote, "none")
	_, problems["date_format"] = in.DateLayout()
	if !slices.Contains([]string{"", ".", ","}, in.DecimalSeparator) {
		problems["decimal_separator"] = fault.Invalidf("decimal_separator can't be %q", in.DecimalSeparator).Fix(`write "." or ","`)
	}
	if !slices.Contains([]string{"", `"`, `\`}, in.Escape) {
		problems["escape"] = fault.Invalidf("escape can't be %q", in.Escape).Fix(`write '"' or '\'`)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Types)) {
		if _, ok := ParseType(in.Types[name]); !ok {
			problems["types"] = fault.Invalidf("column %s can't be read as %s", name, in.Types[name]).
				Fix(`use varchar, integer, bigint, "decimal(18,2)", double, boolean, date, time, timestamp, timestamptz, uuid or json`)
		}
	}
	maps.DeleteFunc(problems, func(_ string, err error) bool { return err == nil })
	return problems
}

// Characters returns a CSV file's separator, or 0 if it is not stated, and its quote, or 0 if it has none.
func (in Input) Characters() (separator, quote byte) {
	separator, _ = character("", in.Separator, "tab")
	quote, _ = character("", cmp.Or(in.Quote, `"`), "none")
	return separator, quote
}

func character(key, text, word string) (byte, error) {
	switch {
	case word == "tab" && (strings.EqualFold(text, word) || text == `\t`):
		return '\t', nil
	case text == "" || strings.EqualFold(text, word):
		return 0, nil
	case len(text) == 1 && !strings.Contains("\r\n\x00", text):
		return text[0], nil
	}
	return 0, fault.Invalidf("%s can't be %q", key, text).Fix("write one ASCII character in quotes, or %s", word)
}

var (
	datePart = pattern(`%[a-zA-Z]|(?i:YYYY|YY|MONTH|MON|MMMM|MMM|MM|MI|M|DD|D|HH24|HH|H|SS)|.`)
	// layouts has the short forms, with which package time reads a day with or without its zero.
	layouts = map[string]string{
		"%Y": "2006", "YYYY": "2006", "%y": "06", "YY": "06", "%m": "1", "MM": "1", "M": "1", "%d": "2", "%e": "2", "DD": "2", "D": "2",
		"%b": "Jan", "MON": "Jan", "MMM": "Jan", "%B": "January", "MONTH": "January", "MMMM": "January",
		"%H": "15", "HH24": "15", "HH": "15", "H": "15", "%I": "3", "%p": "PM", "%M": "04", "MI": "04", "%S": "05", "SS": "05",
	}
)

// DateLayout returns DateFormat as package time writes it.
func (in Input) DateLayout() (string, error) {
	var parts []string
	for _, part := range datePart().FindAllString(in.DateFormat, -1) {
		layout := cmp.Or(layouts[part], layouts[strings.ToUpper(part)])
		switch {
		case layout == "1" && slices.Contains(parts, "15") && slices.Contains(parts, "1"):
			layout = "04" // as in HH:mm
		case layout == "" && strings.Contains(" ./-,:T", part):
			layout = part
		}
		parts = append(parts, layout)
	}
	has := func(any ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(any, part) })
	}
	if in.DateFormat != "" && (has("") || !has("2006", "06") || !has("1", "Jan", "January") || !has("2")) {
		return "", fault.Invalidf("date_format can't be %q", in.DateFormat).Fix(`write day, month and year like DD/MM/YYYY or "%%m/%%d/%%y"`)
	}
	// Where nothing stands between the parts, each has all its digits.
	for i, part := range parts {
		digits := func(at int) bool { return at >= 0 && at < len(parts) && parts[at][0] >= '0' && parts[at][0] <= '9' }
		if len(part) == 1 && digits(i) && (digits(i-1) || digits(i+1)) {
			parts[i] = "0" + part
		}
	}
	return strings.Join(parts, ""), nil
}

var (
	typeName = pattern(`^([a-z0-9 ]+?)\s*(?:\(\s*(\d{1,9})\s*(?:,\s*(\d{1,2})\s*)?\))?$`)
	// typeNames are spelled as in DuckDB.
	typeNames = map[string]change.Type{
		"varchar": change.Varchar, "nvarchar": change.Varchar, "char": change.Varchar, "text": change.Varchar, "string": change.Varchar,
		"smallint": change.SmallInt, "int": change.Integer, "integer": change.Integer, "bigint": change.BigInt,
		"float": change.Float, "real": change.Float, "double": change.Double, "double precision": change.Double,
		"boolean": change.Boolean, "bool": change.Boolean, "json": change.JSON, "uuid": change.UUID,
		"date": change.Date, "time": change.Time, "timestamp": change.Timestamp, "datetime": change.Timestamp,
		"timestamptz": change.TimestampTZ, "timestamp with time zone": change.TimestampTZ,
	}
)

// ParseType reads the name of a type that Input.Types may have.
func ParseType(text string) (change.Type, bool) {
	match := typeName().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return "", false
	}
	if match[1] != "decimal" && match[1] != "numeric" {
		t, ok := typeNames[match[1]]
		return t, ok && (match[2] == "" || t == change.Varchar)
	}
	if match[2] == "" {
		return change.Decimal(18, 3), true
	}
	precision, _ := strconv.Atoi(match[2])
	scale, _ := strconv.Atoi(match[3])
	return change.Decimal(precision, scale), precision > 0 && precision <= change.MaxPrecision && scale <= precision
}

// finishInputs gives a flow's objects the keys of its source that they don't set.
func (l *loader) finishInputs(f *ReplicationFlow) {
	t := l.project.TypeOf(f.Source.Connection)
	if t != nil {
		f.Files, f.Topics = t.Source.Objects == FileObjects, t.Source.Objects == TopicObjects
	}
	l.checkInput(&f.Source.Input, t)
	shared := reflect.ValueOf(f.Source.Input)
	for i := range f.Objects {
		o := &f.Objects[i]
		l.checkInput(&o.Input, t)
		l.decodeOwn(sourceSide, t, o.Name, &o.Own, &f.Source.Own)
		for own, j := reflect.ValueOf(&o.Input).Elem(), 0; j < own.NumField(); j++ {
			if own.Field(j).IsZero() {
				own.Field(j).Set(shared.Field(j))
			}
		}
		if !f.Files {
			if strings.Contains(o.Name, "*") {
				l.refuse(o, "can't be set for a pattern", "list the object by its name", "target")
			}
			continue
		}
		o.Name = path.Clean(o.Name)
		if folder, pattern := path.Split(o.Name); o.IsPattern() && strings.Contains(folder, "*") {
			l.fail(o.At, fault.Invalidf("%s reaches into several folders", o.Name).Fix("add a target: for all its files"))
		} else if o.IsPattern() && folder != "" {
			o.Container, o.Name = path.Join(cmp.Or(o.Container, f.Source.Container), folder), pattern
		}
	}
}

// KeyInSource returns the key that an object states, with each renamed column under its name in the source.
func (o ReplicationObject) KeyInSource() []string {
	var names, sources []string
	for _, c := range o.Columns {
		if c.SourceColumn != "" {
			names, sources = append(names, c.Name), append(sources, c.SourceColumn)
		}
	}
	key := slices.Clone(o.Key)
	for i, name := range key {
		// An exact spelling wins, also one of the source's.
		if at := ident.Index(names, name); at >= 0 && (names[at] == name || !slices.Contains(sources, name)) {
			key[i] = sources[at]
		}
	}
	return key
}

// Reading returns an object's Input, with what its columns and the flow's exclusions add.
func (f *ReplicationFlow) Reading(o ReplicationObject) Input {
	in := o.Input
	in.Implied, in.Except, in.Keyed = map[string]string{}, f.ExcludeObjects, len(o.Key) > 0 && f.Topics
	in.Key = o.KeyInSource()
	for _, c := range o.Columns {
		if c.Mask != "" {
			in.Secret = append(in.Secret, cmp.Or(c.SourceColumn, "*"))
		}
		// A time without an offset gets its zone from the conversion, and one column may be taken in two types.
		t, ok := ParseType(c.Type)
		if ok && t != change.TimestampTZ && c.SourceColumn != "" && !slices.ContainsFunc(o.Columns, func(other Column) bool {
			return strings.EqualFold(other.SourceColumn, c.SourceColumn) && other.Type != c.Type
		}) {
			in.Implied[c.SourceColumn] = c.Type
		}
	}
	return in
}

// Stated returns the type that is stated for a column, or "".
func (in Input) Stated(column string) change.Type {
	for _, types := range []map[string]string{in.Types, in.Implied} {
		for name, text := range types {
			if ident.Fold(name) == ident.Fold(column) {
				t, _ := ParseType(text)
				return t
			}
		}
	}
	return ""
}

var extension = pattern(`(?i)(\.(csv|tsv|txt|dat|xlsx|xlsm|json|jsonl|ndjson|parquet|pq|\*))?(\.gz)?$`)

// TableName returns the table of an object, or the pattern of its tables, where it names no target.
func (f *ReplicationFlow) TableName(object string) string {
	if f.Files {
		object = strings.NewReplacer(".", "_", "+", "_").Replace(strings.TrimSpace(extension().ReplaceAllString(path.Base(object), "")))
	}
	if f.Topics {
		object = strings.ReplaceAll(object, ".", "_")
	}
	return f.Target.Prefix + object
}

// ParseTable reads the name of a table that need not be there, in a space that is.
func (p *Project) ParseTable(text string) (ident.Name, error) {
	name := ParseName(text, p.Space)
	at := ident.Index(p.Spaces, name.Space)
	if at < 0 {
		return name, fault.Invalidf("there is no space %s", name.Space).Fix("%s", ident.Suggest(name.Space, p.Spaces, "declare it under spaces:"))
	}
	name.Space = p.Spaces[at]
	return name, checkName(name.Name)
}
