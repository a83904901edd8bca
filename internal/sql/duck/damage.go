package duck

import (
	"errors"
	"regexp"
	"strconv"
)

// DuckDB has no error type for damage, so these match its text. A user's values can't cause the prefixes that they begin with.
var (
	damagedFile = regexp.MustCompile(`(?s)^(IO|Data Corruption|FATAL|TransactionContext) Error: .*` +
		`(Corrupt database file|not a valid DuckDB database file|Could not read (enough bytes )?from file "[^\n]*\.duckdb")`)
	damagedWAL = regexp.MustCompile(`^(IO|Data Corruption|INTERNAL|Serialization|Invalid Input|Not implemented) Error: Failure while replaying WAL file "([^\n]*?)": `)
	walEntry   = regexp.MustCompile(`entry at byte position (\d+)`)
)

// DamageRemedy is the remedy for a store that can't be used.
const DamageRemedy = "put a backup in its place with `weir restore BACKUP --allow-data-loss`, or start afresh with `weir reset --allow-data-loss`"

// IsDamage reports whether err says that a block of the database's file can't be read.
func IsDamage(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && damagedFile.MatchString(failure.Message)
}

// WALDamage is where a write-ahead log can't be replayed.
type WALDamage struct {
	Path string
	// Offset is that of the entry with a wrong checksum, or 0 if the whole log is unfit.
	Offset int64
}

// WALDamageOf reports whether an error of Open is due to the write-ahead log.
func WALDamageOf(err error) (damage WALDamage, found bool) {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return damage, false
	}
	file := damagedWAL.FindStringSubmatch(failure.Message)
	if file == nil || IsDamage(err) {
		return damage, false
	}
	damage.Path = file[2]
	entry := walEntry.FindStringSubmatch(failure.Message)
	if entry != nil {
		damage.Offset, _ = strconv.ParseInt(entry[1], 10, 64) // It has only digits.
	}
	return damage, true
}
