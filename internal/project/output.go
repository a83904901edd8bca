package project

// Output is how a files or kafka target writes its rows.
type Output struct {
	// For files: parquet (the default), csv, json or jsonl. For kafka: json (the default) or avro.
	Format string `json:"format,omitempty" enum:"parquet,csv,json,jsonl,avro"`
	// Without it, Parquet files have snappy and other files none. Only Parquet files and messages take snappy.
	Compression string `json:"compression,omitempty" enum:"none,snappy,gzip,zstd"`
	// What parts the fields of a CSV file: one character, or comma (the default), semicolon, colon, pipe or tab.
	Delimiter string `json:"delimiter,omitempty"`
	// Puts the files of changes in a folder for each day or hour, in UTC.
	GroupDelta string `json:"group_delta,omitempty" enum:"none,date,hour"`
}
