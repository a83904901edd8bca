package yamledit

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// lineWidth is the longest line on which a collection is written in brackets.
const lineWidth = 100

// Render returns the text of a mapping with one entry.
func Render(key string, v *Value) string {
	return blockPart(new(Value).With(key, v, 0), 0, []string{""}, 0) + "\n"
}

func pad(width int) string { return strings.Repeat(" ", width) }

// blockPart returns the i-th entry or item of a collection whose parts start at indent.
func blockPart(v *Value, i int, path []string, indent int) string {
	lead, key := "-", "-"
	if v.Kind == Map {
		key = v.Keys[i]
		lead = inline(Text(key), false) + ":"
	}
	return lead + block(v.Items[i], append(slices.Clip(path), key), indent, indent+len(lead))
}

// block returns what follows the colon or dash of a part that starts at indent, and has come to column.
func block(v *Value, path []string, indent, column int) string {
	key := path[len(path)-1]
	switch {
	case v.Kind == Null:
		return ""
	case v.Kind == Scalar:
		return " " + blockScalar(v, key, indent+2)
	case len(v.Items) == 0, prefersFlow(v, path) && column+1+len(flow(v, key)) <= lineWidth:
		return " " + flow(v, key)
	}
	parts := make([]string, len(v.Items))
	for i := range parts {
		parts[i] = blockPart(v, i, path, indent+2)
	}
	newline := "\n" + pad(indent+2)
	if key == "-" {
		return " " + strings.Join(parts, newline)
	}
	return newline + strings.Join(parts, newline)
}

// prefersFlow keeps sections, objects and collections of mappings on lines of their own.
func prefersFlow(v *Value, path []string) bool {
	isMap := func(v *Value) bool { return v.Kind == Map }
	switch {
	case len(path) == 1, len(path) == 2 && path[0] != "connections", !suitsFlow(v):
		return false
	case v.Kind == List:
		return !slices.ContainsFunc(v.Items, isMap)
	case path[len(path)-1] == "-" && len(v.Items) == 1:
		return false
	}
	return slices.ContainsFunc(v.Items, func(item *Value) bool { return !isMap(item) })
}

// suitsFlow is false of a value that holds a sentence which brackets would force into quotes, as they do much SQL.
func suitsFlow(v *Value) bool {
	if v.Kind == Scalar {
		return !strings.Contains(v.Text, "\n") && (!strings.Contains(v.Text, " ") || isPlain(v.Text, true) || !isPlain(v.Text, false))
	}
	return !slices.ContainsFunc(v.Items, func(item *Value) bool { return !suitsFlow(item) })
}

func flow(v *Value, key string) string {
	switch v.Kind {
	case Null:
		return "null"
	case Scalar:
		return scalar(v, key, true)
	}
	parts := make([]string, len(v.Items))
	for i := range parts {
		parts[i] = flowPart(v, i)
	}
	return v.brackets()[:1] + strings.Join(parts, ", ") + v.brackets()[1:]
}

func flowPart(v *Value, i int) string {
	if v.Kind == List {
		return flow(v.Items[i], "")
	}
	return inline(Text(v.Keys[i]), true) + ": " + flow(v.Items[i], v.Keys[i])
}

// blockScalar writes text of several lines after a |, at the given indent, where that keeps it as it is.
func blockScalar(v *Value, key string, indent int) string {
	if !strings.Contains(v.Text, "\n") {
		return scalar(v, key, false)
	}
	body, endsLine := strings.CutSuffix(v.Text, "\n")
	literal := func(indent int) string {
		text := "|"
		if !endsLine {
			text = "|-"
		}
		for line := range strings.SplitSeq(body, "\n") {
			text += "\n"
			if line != "" {
				text += pad(indent) + line
			}
		}
		return text
	}
	if n := parseOne("k: " + literal(2) + "\n"); n == nil || n.Value != v.Text || strings.TrimRight(body, blanks) != body {
		return quote(v.Text)
	}
	return literal(indent)
}

// scalar quotes what people do although YAML does not need it: a cron line, a ${VAR}, and a URL in brackets.
func scalar(v *Value, key string, inFlow bool) string {
	if key == "cron" || strings.Contains(v.Text, "${") || inFlow && strings.Contains(v.Text, "://") {
		return quote(v.Text)
	}
	return inline(v, inFlow)
}

func inline(v *Value, inFlow bool) string {
	if v.Bare || isPlain(v.Text, inFlow) {
		return v.Text
	}
	return quote(v.Text)
}

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w{5,}$`) })

// isPlain reports whether text reads as itself, and as text, without quotes.
func isPlain(text string, inFlow bool) bool {
	if word().MatchString(text) {
		return true
	}
	if hidesCharacters(text) {
		return false
	}
	source := "k: " + text
	if inFlow {
		source = "{k: " + text + "}"
	}
	n := parseOne(source)
	return n != nil && n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == text && (n.Tag == "!!str" || n.Tag == "!!timestamp")
}

// parseOne returns the value of a mapping's only key, or nil.
func parseOne(source string) *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal([]byte(source), &document) != nil || len(document.Content) == 0 || len(document.Content[0].Content) != 2 {
		return nil
	}
	return document.Content[0].Content[1]
}

// quote takes single quotes where they spare escapes. Go's escapes are YAML's too.
func quote(text string) string {
	if strings.ContainsAny(text, `"\`) && !strings.Contains(text, "'") && !hidesCharacters(text) {
		return "'" + text + "'"
	}
	return strconv.Quote(text)
}

func hidesCharacters(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
