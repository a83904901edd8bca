package shape

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/fault"
)

const (
	// questionBytes bounds the text in one question to the source, and cacheBytes the answers that a comparison keeps.
	questionBytes = 256 << 10
	cacheBytes    = 8 << 20
	// answerBytes is about what an answer takes beside its texts.
	answerBytes = 64
)

// comparison is a test of text in a filter that the source decides. It is asked once for each distinct value.
type comparison struct {
	connector.Comparison
	table connector.Table
	// escape is that of a LIKE, or empty.
	escape string

	mu      sync.RWMutex
	answers map[[2]string]bool
	bytes   int
}

// name is equal for comparisons that give the same answers. By it, a change of a column's collation changes the Recipe.
func (c *comparison) name() string {
	facts := fmt.Sprintf("%q %v %q %q", c.table.Ref, c.Comparison, c.Constants, c.escape)
	for _, column := range c.table.Columns {
		if column.Name == c.Left.Column || column.Name == c.Right.Column {
			facts += fmt.Sprintf(" %q", column.Collation.Name)
			if c.Operator == connector.Like && column.Padding != "" {
				facts += column.SourceType
			}
		}
	}
	return fmt.Sprintf("_weir_%.12x", sha256.Sum256([]byte(facts)))
}

// decide is a duck.Predicate.
func (c *comparison) decide(ctx context.Context, pairs [][2]string) ([]bool, error) {
	holds, open := c.cached(pairs)
	var question [][2]string
	bytes, left := 0, len(open)
	for pair := range open {
		question, bytes, left = append(question, pair), bytes+len(pair[0])+len(pair[1]), left-1
		if left > 0 && len(question) < connector.MostPairs && bytes < questionBytes {
			continue
		}
		answers, err := c.ask(ctx, question)
		if err != nil {
			return nil, err
		}
		for i, asked := range question {
			for _, place := range open[asked] {
				holds[place] = answers[i]
			}
		}
		c.cache(question, answers)
		question, bytes = question[:0], 0
	}
	return holds, nil
}

// cached returns the answers that are known, and the places of each pair that has none.
func (c *comparison) cached(pairs [][2]string) (holds []bool, open map[[2]string][]int) {
	holds, open = make([]bool, len(pairs)), map[[2]string][]int{}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for i, pair := range pairs {
		answer, known := c.answers[pair]
		if !known {
			open[pair] = append(open[pair], i)
		}
		holds[i] = answer
	}
	return holds, open
}

func (c *comparison) cache(pairs [][2]string, answers []bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil || c.bytes > cacheBytes {
		c.answers, c.bytes = map[[2]string]bool{}, 0
	}
	for i, pair := range pairs {
		c.answers[[2]string{strings.Clone(pair[0]), strings.Clone(pair[1])}] = answers[i]
		c.bytes += len(pair[0]) + len(pair[1]) + answerBytes
	}
}

func (c *comparison) ask(ctx context.Context, pairs [][2]string) ([]bool, error) {
	asked := c.Comparison
	switch {
	case c.Operator != connector.Like:
	case len(c.Constants) > 0:
		asked.Constants = []string{portablePattern(c.Constants[0], c.escape)}
	default:
		given := pairs
		pairs = make([][2]string, len(given))
		for i, pair := range given {
			pairs[i] = [2]string{pair[0], portablePattern(pair[1], c.escape)}
		}
	}
	places, err := c.table.Collator.Compare(ctx, c.table, asked, pairs)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	answers := make([]bool, len(pairs))
	for _, place := range places {
		answers[place] = true
	}
	return answers, nil
}

func (c *comparison) explain(ctx context.Context, err error) error {
	if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
		return err
	}
	return fault.New("the source can't compare column %s of %s as the filter asks: %w", c.Left.Column, c.table.Ref, err).Fix(bytewise, c.Left.Column)
}

const bytewise = `correct the filter, or write %s collate "C" in it to compare byte by byte`

// portablePattern writes a pattern of DuckDB's LIKE, which has no escape unless it is given one, as connector.Like takes it.
func portablePattern(pattern, escape string) string {
	var portable strings.Builder
	escaped := false
	for _, r := range pattern {
		if !escaped && string(r) == escape {
			escaped = true
			continue
		}
		if r == connector.LikeEscape || r == '[' || escaped && (r == '%' || r == '_') {
			portable.WriteRune(connector.LikeEscape)
		}
		portable.WriteRune(r)
		escaped = false
	}
	return portable.String()
}
