package project

// Output is how a target writes its rows. Each type of connection says which of these keys apply to it: see TargetType.
// Its JSON form is stored with each table, and a table whose Output has changed is reloaded.
type Output struct {
	// The format of files or messages; without it, the first that the target has.
	Format string `json:"format,omitempty"`
	// Without it, Parquet files have snappy and other files none, and messages snappy. Only Parquet files and messages take snappy.
	Compression string `json:"compression,omitempty" enum:"none,snappy,gzip,zstd"`
	// What separates the fields of a CSV file: one character, or comma (the default), semicolon, colon, pipe or tab.
	Delimiter string `json:"delimiter,omitempty"`
	// Puts the files of changes in a folder for each day or hour, in UTC.
	GroupDelta string `json:"group_delta,omitempty" enum:"none,date,hour"`
	// How many partitions a new topic gets; without it, the cluster's default.
	TopicPartitions int `json:"partitions,omitempty" range:"1,10000"`
	// How many copies a new topic has; without it, the cluster's default.
	ReplicationFactor int `json:"replication_factor,omitempty" range:"1,100"`

	Own Own `json:"own,omitempty" file:"-" own:"target"`
}
