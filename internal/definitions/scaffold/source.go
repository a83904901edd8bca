package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
)

const (
	connectionName = "SOURCE"
	flowName       = "RF_SOURCE"
	urlVariable    = "SOURCE_URL"
)

// source is what --from names.
type source struct {
	kind *project.ConnectionType
	// Either url or file is set, and file is absolute.
	url, file string
	// dir is the project's folder.
	dir string
}

func parseSource(from, dir string, types project.ConnectionTypes) (source, error) {
	scheme, _, isURL := strings.Cut(from, "://")
	var schemes []string
	for _, t := range types.With(project.AsSource) {
		// The web's schemes say nothing of the system behind them.
		if len(t.Schemes) == 0 || slices.Contains(t.Schemes, "https") {
			continue
		}
		if isURL && ident.Index(t.Schemes, scheme) >= 0 {
			return source{kind: t, url: from, dir: dir}, nil
		}
		schemes = append(schemes, t.Schemes[0]+"://")
	}
	for _, t := range types.With(project.AsSource) {
		if path, ok := fileOf(from, t); ok {
			path, err := filepath.Abs(path)
			return source{kind: t, file: path, dir: dir}, err
		}
	}
	// What is neither may hold a password, so the error does not repeat it.
	return source{}, fault.Invalidf("--from is neither a %s URL nor a file", english.WordSeries(schemes, "or")).
		Fix("write it like postgres://user:password@host/database, or give the path of a SQLite file")
}

// fileOf returns the file that --from names, if a connection of the type is a file.
func fileOf(from string, t *project.ConnectionType) (path string, ok bool) {
	if t.KeyNames()[0] != "path" {
		return "", false
	}
	for _, prefix := range []string{t.Name + "://", t.Name + ":", "file://", "file:"} {
		if path, ok := strings.CutPrefix(from, prefix); ok {
			return path, true
		}
	}
	_, err := os.Stat(from)
	return from, err == nil
}

// define returns the YAML of the source's connection and first flow, and the line for .env, if any.
func (s source) define(ctx context.Context, connectors connector.Kinds, r *Result) (definitions, variable string, err error) {
	container, tables, err := s.tables(ctx, connectors)
	if err != nil {
		return "", "", err
	}
	var text strings.Builder
	address := "path: " + strconv.Quote(s.path())
	if s.url != "" {
		var name string
		if name, variable, err = s.variable(); err != nil {
			return "", "", err
		}
		address = `url: "${` + name + `}"`
	}
	fmt.Fprintf(&text, "\nconnections:\n  %s: {type: %s, %s}\n", connectionName, s.kind.Name, address)

	var objects strings.Builder
	taken := map[string]bool{ident.Fold(flowName): true}
	for _, table := range tables {
		line, listed := objectLine(table, taken)
		fmt.Fprintf(&objects, "      %s\n", line)
		if listed {
			r.Objects = append(r.Objects, table.Name)
		}
	}
	if len(r.Objects) > 0 {
		r.Flow = flowName
		if container != "" {
			container = ", container: " + scalar(container)
		}
		fmt.Fprintf(&text, "\nreplication_flows:\n  %s:\n    source: {connection: %s%s}\n    objects:\n%s", flowName, connectionName, container, &objects)
	}
	return text.String(), variable, nil
}

// tables returns the tables of the first container that has any.
func (s source) tables(ctx context.Context, connectors connector.Kinds) (string, []connector.Table, error) {
	open, err := connectors.Named(s.kind.Name).Open(ctx, s.kind.At(cmp.Or(s.url, s.file)))
	if err != nil {
		return "", nil, err
	}
	defer open.Close()
	containers, err := open.Containers(ctx)
	for _, container := range containers {
		refs, err := open.Objects(ctx, container)
		if err != nil {
			return "", nil, err
		}
		tables, err := open.Describe(ctx, refs)
		tables = slices.DeleteFunc(tables, func(t connector.Table) bool { return t.View })
		if len(tables) > 0 || err != nil {
			return container, tables, err
		}
	}
	return "", nil, err
}

// path is relative if the file lies in the project, which can then be moved whole.
func (s source) path() string {
	if relative, err := filepath.Rel(s.dir, s.file); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return s.file
}

// variable returns a name that nothing sets yet, and the line that gives it the URL.
func (s source) variable() (name, line string, err error) {
	existing, err := os.ReadFile(filepath.Join(s.dir, ".env"))
	if err != nil && !os.IsNotExist(err) {
		return "", "", err
	}
	name = urlVariable
	for n := 2; strings.Contains(string(existing), name) || os.Getenv(name) != "" && os.Getenv(name) != s.url; n++ {
		name = urlVariable + "_" + strconv.Itoa(n)
	}
	// Between single quotes a value is taken as it is, and a URL can do without these.
	return name, name + "='" + strings.NewReplacer("'", "%27", `\`, "%5C").Replace(s.url) + "'", nil
}

var unusual = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN_]+`) })

// objectLine returns a table's entry under objects, or a comment on why it has none.
func objectLine(table connector.Table, taken map[string]bool) (line string, listed bool) {
	if table.Problem != nil {
		return "# " + strconv.Quote(table.Problem.Error()), false
	}
	if strings.Contains(table.Name, "*") {
		return "# " + strconv.Quote(table.Name) + " would be taken for a pattern", false
	}
	target := unusual().ReplaceAllString(table.Name, "_")
	for n, base := 2, target; collides(target, taken); n++ {
		target = base + "_" + strconv.Itoa(n)
	}
	taken[ident.Fold(target)] = true
	keys := []string{"name: " + scalar(table.Name)}
	if target != table.Name {
		keys = append(keys, "target: "+scalar(target))
	}
	note := ""
	if len(table.Key) == 0 {
		keys, note = append(keys, "load_type: initial_only"), "  # it has no key"
	}
	if len(keys) == 1 {
		return "- " + scalar(table.Name), true
	}
	return "- {" + strings.Join(keys, ", ") + "}" + note, true
}

// collides reports whether a name, or one generated from it, is that of another table or generated from one.
func collides(name string, taken map[string]bool) bool {
	name = ident.Fold(name)
	return taken[name] || slices.ContainsFunc([]string{project.DeltaSuffix, project.HistorySuffix}, func(suffix string) bool {
		suffix = ident.Fold(suffix)
		return taken[name+suffix] || taken[strings.TrimSuffix(name, suffix)]
	})
}

var plain = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// scalar returns text as a YAML string.
func scalar(text string) string {
	if plain.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, ident.Fold(text)) {
		return text
	}
	return strconv.Quote(text)
}
