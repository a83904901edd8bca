package project

import (
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"weir/internal/fault"
)

// The limits on a project's YAML, counted with every alias written out.
const (
	maxDepth     = 32
	maxValues    = 2_000_000
	maxTextBytes = 128 << 20
)

// node is a YAML value that knows its file, with aliases and merge keys
// resolved. Aliases share nodes, so a node never changes.
type node struct {
	kind  yaml.Kind
	style yaml.Style
	tag   string
	// text is a scalar's characters as typed.
	text    string
	at      Pos
	items   []*node
	entries []entry
	// lines are those of the node's file.
	lines []string
	size  extent
}

type entry struct{ key, value *node }

type extent struct{ values, bytes, depth int }

func (e *extent) add(inner extent) {
	e.values += inner.values
	e.bytes += inner.bytes
	e.depth = max(e.depth, inner.depth+1)
}

func (e extent) check() *fault.Error {
	switch {
	case e.depth > maxDepth:
		return fault.Invalidf("the YAML is nested deeper than the limit of %d levels", maxDepth)
	case e.values > maxValues || e.bytes > maxTextBytes:
		return fault.Invalidf("with its aliases written out, the YAML passes the limit of %d values or %d MiB", maxValues, maxTextBytes>>20)
	}
	return nil
}

func (n *node) isNull() bool { return n == nil || n.tag == "!!null" }

// get returns the value of a mapping's key, or nil.
func (n *node) get(key string) *node {
	for _, e := range n.pairs() {
		if e.key.text == key {
			return e.value
		}
	}
	return nil
}

func (n *node) pairs() []entry {
	if n == nil {
		return nil
	}
	return n.entries
}

// The kinds of node.
const (
	scalarNode   = yaml.ScalarNode
	sequenceNode = yaml.SequenceNode
	mappingNode  = yaml.MappingNode
)

// asList returns the items of a list, or else the node as the only one.
func (n *node) asList() []*node {
	if n.kind == sequenceNode {
		return n.items
	}
	return []*node{n}
}

// placedAt returns the node with another place.
func (n *node) placedAt(at Pos) *node {
	moved := *n
	moved.at = at
	return &moved
}

// partition splits a mapping into one with the named keys and one with the rest.
func (n *node) partition(names []string) (named, rest *node) {
	named, rest = n.placedAt(n.at), n.placedAt(n.at)
	named.entries, rest.entries = nil, nil
	for _, e := range n.entries {
		if slices.Contains(names, e.key.text) {
			named.entries = append(named.entries, e)
		} else {
			rest.entries = append(rest.entries, e)
		}
	}
	return named, rest
}

// hasVariable reports whether there is a ${ anywhere in the value.
func (n *node) hasVariable() bool {
	return n != nil && (strings.Contains(n.text, "${") || slices.ContainsFunc(n.items, (*node).hasVariable) ||
		slices.ContainsFunc(n.entries, func(e entry) bool { return e.value.hasVariable() }))
}

// rivals are the keys that exclude each other, so that an override of one drops the other.
var rivals = map[string]string{"sql": "sql_file", "sql_file": "sql", "cron": "every", "every": "cron"}

// overlaid returns n with what over sets. Mappings merge; lists and scalars are replaced.
func (n *node) overlaid(over *node) *node {
	if n == nil || n.kind != yaml.MappingNode || over.kind != yaml.MappingNode {
		return over
	}
	merged := *n
	merged.entries = nil
	added := make(map[string]entry, len(over.entries))
	for _, e := range over.entries {
		added[e.key.text] = e
	}
	for _, e := range n.entries {
		if newer, ok := added[e.key.text]; ok {
			merged.entries = append(merged.entries, entry{newer.key, e.value.overlaid(newer.value)})
			delete(added, e.key.text)
		} else if rival, ok := rivals[e.key.text]; !ok || over.get(rival) == nil {
			merged.entries = append(merged.entries, e)
		}
	}
	for _, e := range over.entries {
		if _, ok := added[e.key.text]; ok {
			merged.entries = append(merged.entries, e)
		}
	}
	return &merged
}

// parser turns the documents of one file into nodes.
type parser struct {
	file  string
	lines []string
	// anchors holds nil for one that is still being read.
	anchors map[*yaml.Node]*node
	// total is the extent of all the project's files so far.
	total *extent
}

func parseYAML(file, text string, total *extent) ([]*node, error) {
	p := parser{file, strings.Split(text, "\n"), map[*yaml.Node]*node{}, total}
	var documents []*node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, p.syntaxError(err)
		}
		root, err := p.convert(document.Content[0])
		if err != nil {
			return nil, err
		}
		documents = append(documents, root)
	}
}

func (p *parser) convert(y *yaml.Node) (*node, error) {
	at := Pos{p.file, y.Line}
	if y.Kind == yaml.AliasNode {
		n := p.anchors[y.Alias]
		if n == nil {
			return nil, at.fault(fault.Invalidf("the alias *%s is inside its own anchor", y.Value))
		}
		return n, p.spend(n.size, at)
	}
	n := &node{kind: y.Kind, style: y.Style, tag: y.ShortTag(), text: y.Value, at: at, lines: p.lines, size: extent{1, len(y.Value), 0}}
	if y.Style&yaml.TaggedStyle != 0 && n.tag != "!!str" {
		return nil, at.fault(fault.Invalidf("weir does not read the YAML tag %s", n.tag).Fix("put a value that starts with ! in quotes"))
	}
	if err := p.spend(n.size, at); err != nil {
		return nil, err
	}
	for _, inner := range y.Content {
		item, err := p.convert(inner)
		if err != nil {
			return nil, err
		}
		n.items = append(n.items, item)
		n.size.add(item.size)
	}
	if err := n.size.check(); err != nil {
		return nil, at.fault(err)
	}
	if y.Anchor != "" {
		p.anchors[y] = n
	}
	if y.Kind == yaml.MappingNode {
		return n, n.pairUp()
	}
	return n, nil
}

func (p *parser) spend(size extent, at Pos) error {
	p.total.values += size.values
	p.total.bytes += size.bytes
	if err := p.total.check(); err != nil {
		return at.fault(err)
	}
	return nil
}

// pairUp turns a mapping's items into entries. Its own keys win over merged ones.
func (n *node) pairUp() error {
	seen := make(map[string]Pos, len(n.items)/2)
	var merged []*node
	for pair := range slices.Chunk(n.items, 2) {
		key, value := pair[0], pair[1]
		switch first, twice := seen[key.text]; {
		case key.kind != yaml.ScalarNode:
			return key.at.fault(fault.Invalidf("a key must be text").Fix("put a value that starts with { or [ in quotes"))
		case key.tag == "!!merge" && value.kind == yaml.SequenceNode:
			merged = append(merged, value.items...)
		case key.tag == "!!merge":
			merged = append(merged, value)
		case twice:
			return key.at.fault(fault.Invalidf("%s is already set at %s", key.text, first).Fix("keep one of the two"))
		default:
			seen[key.text] = key.at
			n.entries = append(n.entries, entry{key, value})
		}
	}
	n.items = nil
	for _, other := range merged {
		if other.kind != yaml.MappingNode {
			return n.at.fault(fault.Invalidf("<< takes a mapping"))
		}
		for _, e := range other.entries {
			if _, ok := seen[e.key.text]; !ok {
				seen[e.key.text] = e.key.at
				n.entries = append(n.entries, e)
			}
		}
	}
	return nil
}
