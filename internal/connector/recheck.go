package connector

// Rechecker is a Sink that can follow rows which change with no word in the log,
// as by a foreign key's cascade. It asks the source, a Fetcher, what became of them.
type Rechecker interface {
	Recheck(subscription int, doubt Recheck) error
}

// Recheck says that some of a table's rows may have been deleted. It adds no rows, and changes no key.
type Recheck struct {
	// Among has for some of the source's columns the values of which a row must have
	// one, written as for Fetch. Without any, all rows are in doubt. Text is of
	// printable ASCII, and is matched as loosely as a collation may.
	Among map[string][]string
	// Nulled, if not empty, says that the rows have instead got NULL in these columns.
	Nulled []string
}
