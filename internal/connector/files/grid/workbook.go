package grid

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Workbook is an Excel file. It is read here because excelize, when it streams a
// sheet, does not say which cells are dates, numbers or texts.
type Workbook struct {
	archive *zip.Reader
	sheets  []sheet
	// texts are the shared strings, and styles say how each style shows a number.
	texts  [][]byte
	styles []numberFormat
	// from1904 is set if days are counted from then.
	from1904 bool
}

type sheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

// numberFormat is how a number is shown.
type numberFormat struct {
	// elapsed is set for a clock that counts on past 24 hours.
	date, clock, elapsed bool
	// zeros is the length to which a whole number is padded, as postal codes are.
	zeros int
}

// OpenWorkbook refuses a file that would unpack to more than limit bytes.
func OpenWorkbook(file io.ReaderAt, size, limit int64) (*Workbook, error) {
	archive, err := zip.NewReader(file, size)
	if errors.Is(err, zip.ErrFormat) {
		return nil, fault.New("it is not an .xlsx workbook, or it has a password").Fix("save it as an Excel workbook without one")
	} else if err != nil {
		return nil, err
	}
	left := uint64(limit)
	for _, part := range archive.File {
		if part.UncompressedSize64 > left {
			return nil, UnpackedTooLarge(limit)
		}
		left -= part.UncompressedSize64
	}
	w := &Workbook{archive: archive}
	return w, w.readParts()
}

// UnpackedTooLarge is the error for a file that unpacks to more than its limit.
func UnpackedTooLarge(limit int64) error {
	return fault.New("it unpacks to more than %d MB, the limit for a file of its size", limit>>20).Fix("if it really is that large, load it as an uncompressed CSV file")
}

func (w *Workbook) readParts() error {
	var book struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []sheet `xml:"sheets>sheet"`
	}
	main := "xl/workbook.xml"
	links, _ := w.linksOf("") // Without them, the workbook can only be in its usual place.
	if i := slices.IndexFunc(links, func(l link) bool { return path.Base(l.Type) == "officeDocument" }); i >= 0 {
		main = links[i].Target
	}
	if err := w.decode(main, &book); err != nil {
		return err
	}
	links, err := w.linksOf(main)
	for _, link := range links {
		switch kind, part := path.Base(link.Type), link.Target; {
		case err != nil:
		case kind == "sharedStrings" && w.texts == nil:
			err = w.readTexts(part)
		case kind == "styles" && w.styles == nil:
			err = w.readStyles(part)
		case kind == "worksheet":
			if i := slices.IndexFunc(book.Sheets, func(s sheet) bool { return s.ID == link.ID }); i >= 0 {
				book.Sheets[i].part = part
			}
		}
	}
	w.sheets, w.from1904 = slices.DeleteFunc(book.Sheets, func(s sheet) bool { return s.part == "" }), book.Properties.From1904
	return err
}

// link is a relationship from one part of the archive to another.
type link struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// linksOf returns a part's relationships, or for "" the archive's own. Their targets are resolved to names in the archive.
func (w *Workbook) linksOf(part string) ([]link, error) {
	var links struct {
		All []link `xml:"Relationship"`
	}
	folder, name := path.Split(part)
	err := w.decode(folder+"_rels/"+name+".rels", &links)
	for i, l := range links.All {
		target, absolute := strings.CutPrefix(l.Target, "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		links.All[i].Target = target
	}
	return links.All, err
}

func damaged(err error) error {
	if err == nil || fault.Explained(err) {
		return err
	}
	return fault.New("the workbook is damaged: %v", err).Fix("open it in Excel, and save it again")
}

func (w *Workbook) open(part string) (*xml.Decoder, error) {
	file, err := w.archive.Open(part)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it has no " + part)
	}
	return xml.NewDecoder(file), damaged(err)
}

func (w *Workbook) decode(part string, into any) error {
	decoder, err := w.open(part)
	if err != nil {
		return err
	}
	return damaged(decoder.Decode(into))
}

func (w *Workbook) readTexts(part string) error {
	decoder, err := w.open(part)
	for w.texts = [][]byte{}; err == nil; {
		var token xml.Token
		if token, err = decoder.RawToken(); errors.Is(err, io.EOF) {
			return nil
		} else if start, ok := token.(xml.StartElement); ok && start.Name.Local == "si" {
			var text []byte
			text, _, err = content(decoder)
			w.texts = append(w.texts, unescape(text))
		}
	}
	return damaged(err)
}

// content reads to the end of a cell or a shared string. Its text is nil if it has none, not even an empty one.
func content(decoder *xml.Decoder) (text []byte, formula bool, _ error) {
	wanted, phonetic := false, false
	for depth := 1; depth > 0; {
		token, err := decoder.RawToken()
		if err != nil {
			return nil, false, damaged(err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			depth, wanted = depth+1, t.Name.Local == "v" || t.Name.Local == "t" && !phonetic
			phonetic, formula = phonetic || t.Name.Local == "rPh", formula || t.Name.Local == "f"
			if wanted && text == nil {
				text = []byte{}
			}
		case xml.EndElement:
			depth, wanted = depth-1, false
		case xml.CharData:
			if wanted {
				text = append(text, t...)
			}
		}
	}
	return text, formula, nil
}

var escape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`_x00[0-9A-Fa-f]{2}_`) })

// unescape restores the characters that XML can't hold, such as _x000D_.
func unescape(text []byte) []byte {
	if !bytes.Contains(text, []byte("_x00")) {
		return text
	}
	return escape().ReplaceAllFunc(text, func(match []byte) []byte {
		code, _ := strconv.ParseUint(string(match[4:6]), 16, 8)
		return []byte(string(rune(code)))
	})
}

func (w *Workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	err := w.decode(part, &styles)
	own := map[int]numberFormat{}
	for _, f := range styles.Formats {
		own[f.ID] = parseNumberFormat(f.Code)
	}
	w.styles = make([]numberFormat, len(styles.Cells))
	for i, style := range styles.Cells {
		shown, custom := own[style.ID]
		if id := style.ID; !custom { // These numbers are built in, those from 27 on in East Asia.
			shown.clock = id >= 18 && id <= 22 || id >= 45 && id <= 47 || id == 32 || id == 33
			shown.elapsed = id == 46
			shown.date = id >= 14 && id <= 17 || id == 22 || !shown.clock && (id >= 27 && id <= 36 || id >= 50 && id <= 58)
		}
		w.styles[i] = shown
	}
	return err
}

var literal = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm`) })

func parseNumberFormat(code string) numberFormat {
	if len(code) > 1 && strings.Trim(code, "0") == "" {
		return numberFormat{zeros: min(len(code), 40)}
	}
	code = strings.ToLower(code)
	elapsed := strings.Contains(code, "h]") || strings.Contains(code, "m]") || strings.Contains(code, "s]")
	code = literal().ReplaceAllString(code, "")
	clock := strings.ContainsAny(code, "hs") || strings.Contains(code, ":m")
	return numberFormat{date: strings.ContainsAny(code, "dy") || !clock && strings.Contains(code, "m"), clock: clock, elapsed: elapsed}
}

// shown returns the names of the sheets that are not hidden.
func (w *Workbook) shown() (names []string) {
	for _, s := range w.sheets {
		if s.State == "" || s.State == "visible" {
			names = append(names, s.Name)
		}
	}
	return names
}

func (w *Workbook) find(name string) (sheet, error) {
	shown := w.shown()
	if i := slices.IndexFunc(w.sheets, func(s sheet) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return w.sheets[i], nil
	}
	return sheet{}, fault.New("there is no sheet %s", name).Fix("%s", ident.Suggest(name, shown, "it has "+strings.Join(shown, ", ")))
}
