package files

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/storage"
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

func (o *object) formatOf(name string) string {
	return cmp.Or(formats[strings.ToLower(o.input.Format)], formatOf(name))
}

// file is what a scan found. It does not change afterwards, but for its copy.
type file struct {
	storage.Entry
	format string
	// length is that of the content, which is not the Size of a file that is unpacked when it is fetched.
	length int64
	// plain is set if the text is the file's own bytes, so that reading can begin anywhere.
	plain bool
	// A file of the format csv is either an SAP GUI list, or has csv set.
	list bool
	csv  *grid.CSV
	// keysClash is set if a JSON file has keys that differ only in letter case, and fineInt96 if a Parquet file's INT96 have nanoseconds.
	keysClash, fineInt96 bool

	fields []field
	pieces []piece
	rows   int64
	proved notation.Notations
	notes  []string

	// fetching is held while the file is copied to this machine. sum is the checksum of its first copy.
	fetching sync.Mutex
	sum      *uint32
}

// mayLackHeader reports whether the file's format leaves it open if the first row is a header.
func (f *file) mayLackHeader() bool {
	return len(f.fields) > 0 && (f.format == excelFormat || f.format == csvFormat && !f.list)
}

// ownNames are the folded names of the columns that are in the file, and not in its path.
func (f *file) ownNames() (names []string) {
	for i := range f.fields {
		if f.fields[i].at >= 0 {
			names = append(names, ident.Fold(f.fields[i].name))
		}
	}
	return names
}

// field is a column of one file.
type field struct {
	// name differs from the other fields' in more than letter case. Spelled is the file's own, unless an earlier field has that too.
	name, spelled string
	// at is its index in the file's rows, or -1 if all rows have the constant.
	at       int
	constant string
	// A field of a text file has a profile. Any other has a type of its own, and its values arrive in the carrier type.
	profile      notation.Profile
	own, carrier change.Type
	// whole is how many digits such a field's numbers have before their point, or 0 if that is not known.
	whole int
	stored
}

// piece is a part of a file that can be read alone: bytes of a CSV file that begin on a line, or rows of a Parquet file.
type piece struct {
	from, to int64
	line     int
	rows     int64
}

func (o *object) key() string { return o.ref.String() + "\x00" + string(o.inputHash) }

// scanFiles returns the scan of each file, and reads only those that it has not scanned before. It returns the error of the first bad file.
func (o *object) scanFiles(ctx context.Context, entries []storage.Entry) ([]*file, error) {
	files, errs := make([]*file, len(entries)), make([]error, len(entries))
	o.mu.Lock()
	for i, entry := range entries {
		files[i] = o.scans[o.key()][versionOf(entry)]
	}
	o.mu.Unlock()
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(min(o.config.MaxConnections, maxParallel), maxParallel))
	for i, entry := range entries {
		if files[i] == nil && failed.Err() == nil {
			group.Go(func() error {
				files[i], errs[i] = o.scanFile(ctx, entry)
				return errs[i]
			})
		}
	}
	_ = group.Wait() // errs has it
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.scans[o.key()] == nil {
		o.scans[o.key()] = map[version]*file{}
	}
	for _, f := range files {
		if f != nil {
			o.scans[o.key()][versionOf(f.Entry)] = f
		}
	}
	return files, cmp.Or(context.Cause(ctx), cmp.Or(errs...))
}

// forget drops the scans of all files but some.
func (o *object) forget(but fileSet) {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.scans[o.key()], func(_ version, f *file) bool {
		if !but.has(f.Entry) {
			o.copies.drop(f)
		}
		return !but.has(f.Entry)
	})
}

func (o *object) scanFile(ctx context.Context, entry storage.Entry) (*file, error) {
	f := &file{Entry: entry, format: o.formatOf(entry.Name)}
	err := o.with(ctx, f, func(local *os.File) error {
		if f.format == "" && strings.EqualFold(path.Ext(f.Name), ".xls") && isUTF16Table(local) {
			f.format = csvFormat
		}
		switch {
		case f.format == "" && extensionOf(f.Name) == ".xls":
			return fault.New("weir does not read the old Excel format").Fix("save it as .xlsx or, if it is text with tabs, set format: csv")
		case f.format == "":
			return fault.New("its extension does not say how to read it").Fix("set format: csv, excel, json, jsonl or parquet")
		case f.length == 0:
			return nil
		case f.format == parquetFormat:
			return o.scanParquet(ctx, f, local)
		}
		return o.scanText(ctx, f, local)
	})
	if err != nil {
		return nil, err
	}
	for i := range f.fields {
		f.proved |= f.fields[i].profile.Proves()
	}
	f.addPartitions()
	return f, nil
}

// addPartitions makes a column of each folder such as year=2026, whose value Hive and Spark leave out of the files.
func (f *file) addPartitions() {
	for folder := range strings.SplitSeq(path.Dir(f.Name), "/") {
		name, value, ok := strings.Cut(folder, "=")
		inFile := slices.ContainsFunc(f.fields, func(one field) bool { return ident.Fold(one.name) == ident.Fold(name) })
		if ok && name != "" && !inFile && len(f.fields) > 0 && value != "__HIVE_DEFAULT_PARTITION__" {
			if plain, err := url.PathUnescape(value); err == nil && utf8.ValidString(plain) {
				value = plain
			}
			f.fields = append(f.fields, field{name: name, at: -1, constant: value, own: change.Varchar, carrier: change.Varchar})
		}
	}
}
