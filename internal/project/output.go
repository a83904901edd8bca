package project

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"weir/internal/fault"
)

// Output is how a files or kafka target writes its rows.
type Output struct {
	// For files: parquet (the default), csv, json or jsonl. For kafka: json (the default) or avro.
	Format string `json:"format,omitempty" enum:"parquet,csv,json,jsonl,avro"`
	// Without it, Parquet files have snappy and other files none, and messages snappy. Only Parquet files and messages take snappy.
	Compression string `json:"compression,omitempty" enum:"none,snappy,gzip,zstd"`
	// What parts the fields of a CSV file: one character, or comma (the default), semicolon, colon, pipe or tab.
	Delimiter string `json:"delimiter,omitempty"`
	// Puts the files of changes in a folder for each day or hour, in UTC.
	GroupDelta string `json:"group_delta,omitempty" enum:"none,date,hour"`
	// How many partitions a new kafka topic gets; without it, the cluster's default.
	TopicPartitions int `json:"partitions,omitempty" range:"1,10000"`
	// How many copies a new kafka topic has; without it, the cluster's default.
	ReplicationFactor int `json:"replication_factor,omitempty" range:"1,100"`
}

var delimiters = map[string]string{"": ",", "comma": ",", "semicolon": ";", "colon": ":", "pipe": "|", "tab": "\t", `\t`: "\t"}

// Separator returns the character that Delimiter stands for.
func (o Output) Separator() string {
	return cmp.Or(delimiters[strings.ToLower(o.Delimiter)], o.Delimiter)
}

// checkTarget checks that a connection can be written, and in the way that is asked for.
func (l *loader) checkTarget(connection *string, o *Output) (kind string) {
	c := l.connectionFor(connection, Postgres, MySQL, SQLite, HANA, SQLServer, Files, Kafka)
	if c == nil {
		return ""
	}
	if c.Type != Kafka {
		l.refuse(o, "is for a kafka target", "take it out", "partitions", "replication_factor")
	}
	switch c.Type {
	case Files:
		l.checkFileOutput(o)
	case Kafka:
		l.refuse(o, "is for a files target", "take it out", "delimiter", "group_delta")
		if o.Format != "" && o.Format != "json" && o.Format != "avro" {
			l.fail(l.places[&o.Format], fault.Invalidf("kafka has no format %s", o.Format).Fix("use json or avro"))
		}
	default:
		l.refuse(o, "is for a files or kafka target", "take it out", "format", "compression", "delimiter", "group_delta")
	}
	return c.Type
}

func (l *loader) checkFileOutput(o *Output) {
	switch format, separator := cmp.Or(o.Format, "parquet"), o.Separator(); {
	case format == "avro":
		l.fail(l.places[&o.Format], fault.Invalidf("files have no format avro").Fix("use parquet, csv, json or jsonl"))
	case format != "parquet" && o.Compression == "snappy":
		l.fail(l.places[&o.Compression], fault.Invalidf("snappy is not for %s files", format).Fix("use gzip, zstd or none"))
	case format != "csv":
		l.refuse(o, "is for CSV files", "take it out, or set format: csv", "delimiter")
	case utf8.RuneCountInString(separator) != 1 || strings.ContainsAny(separator, "\"\r\n"):
		l.fail(l.places[&o.Delimiter], fault.Invalidf("%q can't be a delimiter", separator).Fix("use one character, or comma, semicolon, colon, pipe or tab"))
	}
}
