package mysql

import (
	"strings"

	"weir/internal/connector"
)

// Quote returns word as an identifier, under any sql_mode.
func Quote(word string) string { return "`" + strings.ReplaceAll(word, "`", "``") + "`" }

func qualified(ref connector.Ref) string { return Quote(ref.Container) + "." + Quote(ref.Name) }
