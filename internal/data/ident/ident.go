// Package ident holds the rules for names: they keep their letter case, match
// without regard to it, and reach SQL only through Quote.
package ident

import (
	"slices"
	"strings"

	"weir/internal/fault"

	"github.com/agnivade/levenshtein"
)

// Name is an object in a space.
type Name struct {
	Space string `json:"space"`
	Name  string `json:"name"`
}

// Outside returns the name of a table in another system. Its space starts with an underscore, which no real space does.
func Outside(connection, container, name string) Name {
	return Name{"_" + connection + "." + container, name}
}

// Buffer returns the name under which replication knows the inbound buffer of a file space's table.
func (n Name) Buffer() Name { return Outside("", n.Space, n.Name) }

// Table undoes Buffer, and returns any other name as it is.
func (n Name) Table() Name {
	if connection, space := n.Place(); n.Outside() && connection == "" {
		return Name{space, n.Name}
	}
	return n
}

// Outside reports whether the name is that of a table in another system.
func (n Name) Outside() bool {
	return strings.HasPrefix(n.Space, "_") && strings.Contains(n.Space, ".")
}

// Place returns where a table in another system is.
func (n Name) Place() (connection, container string) {
	connection, container, _ = strings.Cut(strings.TrimPrefix(n.Space, "_"), ".")
	return connection, container
}

// String returns SPACE.NAME, or CONNECTION:container.name for a table in another system.
func (n Name) String() string {
	n = n.Table()
	if !n.Outside() {
		return n.Space + "." + n.Name
	}
	connection, container := n.Place()
	if container != "" {
		container += "."
	}
	return connection + ":" + container + n.Name
}

// Key is equal for names that match.
func (n Name) Key() Name { return Name{Fold(n.Space), Fold(n.Name)} }

// Is reports whether two names match.
func (n Name) Is(other Name) bool { return n.Key() == other.Key() }

// Suffixed returns a name generated from n, such as T_Delta.
func (n Name) Suffixed(suffix string) Name { return Name{n.Space, n.Name + suffix} }

// SQL returns the quoted, qualified name.
func (n Name) SQL() string { return Quote(n.Space) + "." + Quote(n.Name) }

// Fold is equal for words that match.
func Fold(word string) string { return strings.ToLower(word) }

// Index finds word in words, preferring the exact spelling, or returns -1.
func Index(words []string, word string) int {
	if i := slices.Index(words, word); i >= 0 {
		return i
	}
	return slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

// Quote returns word as an identifier of standard SQL.
func Quote(word string) string { return `"` + strings.ReplaceAll(word, `"`, `""`) + `"` }

// QuoteList returns words as a comma-separated list of identifiers.
func QuoteList(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, ", ")
}

// Literal returns text as a string constant of standard SQL, for the places
// where a statement can't bind a value.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Nearest returns the candidate that word most likely misspells, if any is close.
func Nearest(word string, candidates []string) (string, bool) {
	best, least := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(Fold(word), Fold(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best, best != ""
}

// Suggest returns the remedy for an unknown word: "did you mean X?" if a
// candidate is close, and otherwise the given one.
func Suggest(word string, candidates []string, otherwise string) fault.Hint {
	if best, ok := Nearest(word, candidates); ok {
		return fault.DidYouMean(best)
	}
	return fault.Hint{Text: otherwise}
}
