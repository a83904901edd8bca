package filetarget

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"weir/internal/fault"
	"weir/internal/project"
)

// Type says which keys a files target takes.
var Type = project.TargetType{
	Formats:    []string{"parquet", "csv", "json", "jsonl"},
	SharedKeys: []string{"compression", "delimiter", "group_delta"},
	Check:      checkOutput,
	AppendOnly: true,
}

func checkOutput(o project.Output) project.Problems {
	format, delimiter := cmp.Or(o.Format, "parquet"), delimiterOf(o)
	switch {
	case format != "parquet" && o.Compression == "snappy":
		return project.Problems{"compression": fault.Invalidf("snappy is not for %s files", format).Fix("use gzip, zstd or none")}
	case format != "csv" && o.Delimiter != "":
		return project.Problems{"delimiter": fault.Invalidf("delimiter is for CSV files").Fix("take it out, or set format: csv")}
	case utf8.RuneCountInString(delimiter) != 1 || strings.ContainsAny(delimiter, "\"\r\n"):
		return project.Problems{"delimiter": fault.Invalidf("%q can't be a delimiter", delimiter).Fix("use one character, or comma, semicolon, colon, pipe or tab")}
	}
	return nil
}

var delimiters = map[string]string{"": ",", "comma": ",", "semicolon": ";", "colon": ":", "pipe": "|", "tab": "\t", `\t`: "\t"}

// delimiterOf returns the character that the key delimiter stands for.
func delimiterOf(o project.Output) string {
	return cmp.Or(delimiters[strings.ToLower(o.Delimiter)], o.Delimiter)
}
