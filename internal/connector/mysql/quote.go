package mysql

import (
	"encoding/hex"
	"strings"

	"weir/internal/connector"
)

// Quote returns word as an identifier, under any sql_mode.
func Quote(word string) string { return "`" + strings.ReplaceAll(word, "`", "``") + "`" }

func qualified(ref connector.Ref) string { return Quote(ref.Container) + "." + Quote(ref.Name) }

// textLiteral returns text as a constant that takes the collation of what it is compared with.
func textLiteral(text string) string { return "_utf8mb4 x'" + hex.EncodeToString([]byte(text)) + "'" }

// list writes each item, with commas between.
func list[T any](items []T, write func(T) string) string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = write(item)
	}
	return strings.Join(written, ", ")
}

// stringLiteral is for the places where a constant can't have a character set. It relies on the session's sql_mode.
func stringLiteral(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
