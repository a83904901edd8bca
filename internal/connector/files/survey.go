package files

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"weir/internal/change"
	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/storage"
)

// The formats. JSON Lines is read as JSON is.
const (
	csvFormat     = "csv"
	excelFormat   = "excel"
	jsonFormat    = "json"
	parquetFormat = "parquet"
)

// formats are by extension, and by the value of the key format.
var formats = map[string]string{
	"csv": csvFormat, "tsv": csvFormat, "txt": csvFormat, "xlsx": excelFormat, "xlsm": excelFormat, "excel": excelFormat,
	"json": jsonFormat, "jsonl": jsonFormat, "ndjson": jsonFormat, "parquet": parquetFormat, "pq": parquetFormat,
}

func extensionOf(name string) string {
	return path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
}

// formatOf returns "" for an extension that is not known.
func formatOf(name string) string { return formats[strings.TrimPrefix(extensionOf(name), ".")] }

// file is what a survey found. It does not change afterwards, but for its copy.
type file struct {
	storage.Entry
	format string
	csv    *grid.CSV
	fields []field
	// places are those of the fields, by their folded names.
	places map[string]int
	pieces []piece
	rows   int64
	proved notation.Ways
	notes  []string

	// fetching is held while the file is copied to this machine. Sum is that of its first copy.
	fetching sync.Mutex
	sum      *uint32
}

// field is a column of one file.
type field struct {
	name string
	// at is its place in the file's rows, or -1 if all have the constant.
	at       int
	constant string
	// A field has either a profile, or else a type of its own, which arrives in the carrier.
	profile      notation.Profile
	own, carrier change.Type
}

// piece is a part of a file that can be read alone: bytes of a CSV file that begin on a line, or rows of a Parquet file.
type piece struct {
	from, to int64
	line     int
	rows     int64
}

func (f *file) field(name string) *field {
	if at, found := f.places[ident.Fold(name)]; found {
		return &f.fields[at]
	}
	return nil
}

// judge says how a field is read, given what all the object's files prove.
func (f *file) judge(field *field, proved notation.Ways) notation.Verdict {
	if field.own != "" {
		return notation.Verdict{Need: notation.Need{Type: field.carrier}}
	}
	hints := notation.Hints{File: f.proved, Object: proved}
	if f.csv != nil {
		hints.Separator = f.csv.Separator()
	}
	return field.profile.Judge(hints)
}

func (o *object) key() string { return o.ref.String() + "\x00" + string(o.inputHash) }

// survey returns what is in each of the files, and reads those that it has not before. The error is that of the first bad one.
func (o *object) survey(ctx context.Context, entries []storage.Entry) ([]*file, error) {
	files, errs := make([]*file, len(entries)), make([]error, len(entries))
	o.mu.Lock()
	for i, entry := range entries {
		files[i] = o.surveys[o.key()][versionOf(entry)]
	}
	o.mu.Unlock()
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(min(o.config.MaxConnections, atOnce), atOnce))
	for i, entry := range entries {
		if files[i] == nil && failed.Err() == nil {
			group.Go(func() error {
				files[i], errs[i] = o.surveyFile(ctx, entry)
				return errs[i]
			})
		}
	}
	_ = group.Wait() // errs has it
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.surveys[o.key()] == nil {
		o.surveys[o.key()] = map[version]*file{}
	}
	for _, f := range files {
		if f != nil {
			o.surveys[o.key()][versionOf(f.Entry)] = f
		}
	}
	return files, cmp.Or(context.Cause(ctx), cmp.Or(errs...))
}

// forget drops the surveys of all files but some.
func (o *object) forget(but holdings) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.surveys[o.key()], func(_ version, f *file) bool {
		if !but.has(f.Entry) {
			o.copies.drop(f)
		}
		return !but.has(f.Entry)
	})
}

func (o *object) surveyFile(ctx context.Context, entry storage.Entry) (*file, error) {
	f := &file{Entry: entry, format: cmp.Or(formats[strings.ToLower(o.input.Format)], formatOf(entry.Name)), places: map[string]int{}}
	err := o.with(ctx, f, func(local *storage.Fetched) error {
		switch {
		case f.format == "" && extensionOf(f.Name) == ".xls":
			return fault.New("weir does not read the old Excel format").Fix("save it as .xlsx")
		case f.format == "":
			return fault.New("its extension does not say how to read it").Fix("set format: csv, excel, json, jsonl or parquet")
		case f.Size == 0:
			return nil
		case f.format == parquetFormat:
			return o.surveyParquet(ctx, f, local)
		}
		return o.surveyText(ctx, f, local)
	})
	if err != nil {
		return nil, err
	}
	for i, field := range f.fields {
		f.places[ident.Fold(field.name)] = i
		f.proved |= field.profile.Proves()
	}
	f.addPartitions()
	return f, nil
}

// addPartitions makes a column of each folder such as year=2026, whose value Hive and Spark leave out of the files.
func (f *file) addPartitions() {
	for folder := range strings.SplitSeq(path.Dir(f.Name), "/") {
		if name, value, ok := strings.Cut(folder, "="); ok && name != "" && f.field(name) == nil && len(f.fields) > 0 && value != "__HIVE_DEFAULT_PARTITION__" {
			if plain, err := url.PathUnescape(value); err == nil && utf8.ValidString(plain) {
				value = plain
			}
			f.places[ident.Fold(name)] = len(f.fields)
			f.fields = append(f.fields, field{name: name, at: -1, constant: value, own: change.Varchar, carrier: change.Varchar})
		}
	}
}
