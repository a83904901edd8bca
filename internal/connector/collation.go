package connector

import "context"

// Collation is a source's rule for comparing a column's texts, where that is not by their bytes:
// it may ignore case, accents or blanks at the end. The zero value is for a column that has none.
type Collation struct {
	// Name is equal for columns of a table that have the same rule. It is empty for comparing bytes, which has a CollationScope if it may override another rule.
	Name           string
	CollationScope CollationScope
}

// CollationScope says which expressions on a column compare by its collation.
type CollationScope int

// Each includes those before it.
const (
	ColumnOnly CollationScope = iota
	// ThroughChoice is for a COALESCE, NULLIF or CASE among such columns and constants.
	ThroughChoice
	ThroughAll
)

// Collator compares texts as its source does. weir asks, since no copy of a collation's tables would be the server's own.
type Collator interface {
	// Compare returns the places of the pairs, at most MostPairs, for which a comparison
	// holds. It is called while the table is read, and must not wait for that connection.
	Compare(ctx context.Context, table Table, comparison Comparison, pairs [][2]string) ([]int, error)
}

// Coercer is a Collator that chooses one collation for an expression that mixes several, and one for all operands of IN or BETWEEN.
// Any other refuses such an expression, and compares such operands in pairs.
type Coercer interface {
	// Prevailing returns the one of two columns whose collation holds for both, or "" if the source refuses to choose.
	Prevailing(table Table, a, b string) string
}

// MostPairs bounds one question to a Collator.
const MostPairs = 1000

// Comparison is a test of two texts, of which at least one has a Collation.
type Comparison struct {
	// Operator is In, Like, or one that Orders.
	Operator    Operator
	Left, Right Operand
	// Constants, if there are any, take the place of each pair's right text.
	Constants []string
}

// Operand says where one of a comparison's texts is from.
type Operand struct {
	// Column is the one whose rule it has.
	Column string
	// Derived is set if it is not that column's own value, and so may be longer than the column allows.
	Derived bool
	// Computed is set if it is neither a constant nor has a rule of its own, and Column is the other operand's.
	Computed bool
}

// Like is only for a Comparison.
const Like Operator = "like"

// LikeEscape stands in its pattern before each %, _, [ and LikeEscape that means only itself.
const LikeEscape = '!'
