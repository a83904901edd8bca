// Package hanafunc gives queries the functions of SAP HANA that DuckDB lacks.
//
// Translate points a query's calls at temporary macros and says how to create
// them, so a query pays only for those it uses. Where DuckDB has a function of
// the same name and arguments, the name keeps DuckDB's meaning.
package hanafunc

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"weir/internal/sql/sqlast"
)

// prefix starts each macro's name, so that none hides a function from weir's own SQL.
const prefix = "hana_"

// CallError is a call that can't be translated.
type CallError struct {
	Call sqlast.Node
	Err  error
}

func (e *CallError) Error() string { return e.Err.Error() }
func (e *CallError) Unwrap() error { return e.Err }

// Pure reports whether a name in a translated tree is one of this package's
// macros, and if so whether its arguments and the time zone alone fix its result.
func Pure(function string) (pure, known bool) {
	name, known := strings.CutPrefix(strings.ToLower(function), prefix)
	return known && name != "rand" && !strings.HasPrefix(name, "current_"), known
}

// Calls reports whether Translate would change a tree.
func Calls(tree sqlast.Node) (found bool) {
	tree.Walk(func(n sqlast.Node) bool {
		found = found || nameOf(n) != ""
		return !found
	})
	return found
}

// Translate rewrites the HANA calls in a tree. It returns the statements, in
// order, that a connection has to run before it can run the tree. They may be repeated.
func Translate(tree sqlast.Node) (macros []string, err error) {
	tree.Walk(func(call sqlast.Node) bool {
		if name := nameOf(call); name != "" && err == nil {
			if macros, err = translate(call, name, macros); err != nil {
				err = &CallError{call, err}
			}
		}
		return err == nil
	})
	return macros, err
}

func translate(call sqlast.Node, name string, macros []string) ([]string, error) {
	f, err := specialize(name, call.Arguments())
	if err != nil {
		return nil, err
	}
	if f.macro == "" {
		f = functions[name]
	}
	if f.macro != functions[name].macro || slices.Contains(prefixedOnly, name) {
		name = fmt.Sprintf("%s_%.4x", name, sha256.Sum256([]byte(f.macro)))
	}
	hasLambda := name == "locate" && call.Len("arguments") > 2 // in which no subquery may stand
	if len(f.conversions) > 0 || hasLambda || slices.ContainsFunc(call.Arguments(), Calls) {
		call = evaluateOnce(call)
	}
	for i, argument := range call.Arguments() {
		text, _ := constant(argument, "STRING")
		converted := i < len(f.conversions)
		// An overload is picked by its arguments' types, which these don't tell.
		if converted && f.conversions[i] == "moment" && withTime.MatchString(text) {
			argument.CastTo("TIMESTAMP")
		} else if argument.Class() == "PARAMETER" || converted && argument.Child("literal").Text("kind") == "NULL_LITERAL" {
			argument.CastTo("VARCHAR")
		}
		if converted && f.conversions[i] != "" {
			macros = create(macros, f.conversions[i], helperMacros[f.conversions[i]])
			argument.Become(callOf(prefix+f.conversions[i], argument.Clone()))
		}
	}
	redirect(call, name)
	return create(macros, name, f.macro), nil
}

// nameOf returns the HANA function that an expression calls, or nothing.
func nameOf(n sqlast.Node) string {
	if class := n.Class(); class != "FUNCTION" && class != "COLUMN_REF" || len(n.Path()) != 1 {
		return ""
	}
	name := strings.ToLower(n.Path()[0])
	if n.Class() == "COLUMN_REF" {
		if !strings.HasPrefix(name, "current_utc") || functions[name].macro == "" {
			return ""
		}
		return name
	}
	if synonym, ok := synonyms[name]; ok {
		return synonym
	}
	if ours, ok := overloaded[name]; ok && !ours(n.Len("arguments")) || slices.Contains(prefixedOnly, name) {
		return ""
	}
	if bare, ok := strings.CutPrefix(name, prefix); ok && slices.Contains(prefixedOnly, bare) {
		return bare
	}
	if _, ok := functions[name]; !ok {
		return ""
	}
	return name
}

var macroCall = regexp.MustCompile(`\b` + prefix + `(\w+)\(`)

// create adds a macro's statement after those of the macros that it calls.
func create(statements []string, macro, definition string) []string {
	statement := "create temp macro if not exists " + prefix + macro + definition
	if slices.Contains(statements, statement) {
		return statements
	}
	for _, call := range macroCall.FindAllStringSubmatch(definition, -1) {
		if inner := helperMacros[call[1]]; inner != "" {
			statements = create(statements, call[1], inner)
		}
	}
	return append(statements, statement)
}

var withTime = regexp.MustCompile(`^\d{4}\S+[ T]\d+:\d`)

// redirect makes a node a call of a macro.
func redirect(n sqlast.Node, macro string) {
	delete(n, "column_names")
	n["class"], n["type"], n["order_bys"] = "FUNCTION", "FUNCTION", sqlast.Node{"type": "ORDER_MODIFIER"}
	n.SetPath(prefix + macro)
}

func constant(n sqlast.Node, kind string) (string, bool) {
	literal := n.Child("literal")
	if literal.Text("kind") != kind {
		return "", false
	}
	return literal.Text("text"), true
}
