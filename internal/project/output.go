package project

// Output is how a files or kafka target writes its rows.
type Output struct {
	// For files: parquet (the default), csv, json or jsonl. For kafka: json (the default) or avro.
	Format string `json:"format,omitempty" enum:"parquet,csv,json,jsonl,avro"`
}
