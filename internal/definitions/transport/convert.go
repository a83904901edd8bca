package transport

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/datasphere"
	"weir/internal/definitions/edit"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// convert drafts as much of Datasphere's export as passes the check. That is run first
// with stubs for the sources' tables, without which it could not look at the SQL on them.
func (in *importer) convert(ctx context.Context, space string, result *api.Imported) (draft *edit.Draft, err error) {
	options := datasphere.Options{Space: cmp.Or(space, in.project.Space), Types: in.project.Types, Refused: map[ident.Name]string{}}
	if options.Keywords, err = keywords(ctx); err != nil {
		return nil, err
	}
	if clash := in.conflictingObject(options); clash != "" && space == "" {
		options.Space = cmp.Or(strings.Trim(notInSpace().ReplaceAllString(in.stem(), "_"), "_"), "imported")
		result.Notes = append(result.Notes, "the project has another "+clash+", so the objects go to the space "+options.Space+"; --space chooses one")
	}
	for _, options.StubSources = range []bool{true, false} {
		for stable := false; !stable; {
			if draft, err = in.draft(options, result); err != nil {
				return nil, err
			}
			problems := in.problems(ctx, draft)
			stable = !refuseFaulty(draft, problems, options.Refused)
			if stable && !options.StubSources {
				return draft, cmp.Or(ctx.Err(), in.refuse(problems))
			}
		}
	}
	return draft, nil
}

var notInSpace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN]+`) })

func keywords(ctx context.Context) (map[string]bool, error) {
	conn, err := duck.Scratch(ctx, duck.Options{})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	words := map[string]bool{}
	return words, conn.Each(ctx, "select keyword_name from duckdb_keywords() where keyword_category <> 'unreserved'", func(row *duck.Rows) error {
		words[row.Text(0)] = true
		return nil
	})
}

// conflictingObject names an object that the project has with another definition, if there is one.
func (in *importer) conflictingObject(options datasphere.Options) string {
	for _, o := range in.export.Convert(options) {
		if o.Value == nil || o.Name.Space != options.Space {
			continue
		}
		if outcome, _ := in.compare(itemOf(o)); outcome.Outcome == api.Changed {
			return o.Name.Name
		}
	}
	return ""
}

// replaceByStubs returns the items that turn what an earlier import of the export has written into stubs. Without
// them, the SQL that the earlier import refused could not be bound before the first run, and would now pass.
func (in *importer) replaceByStubs(options datasphere.Options, converted []*datasphere.Object) (items []edit.Item) {
	stubs := map[ident.Name]edit.Item{}
	for _, o := range converted {
		stubs[itemOf(o).Key()] = itemOf(o)
	}
	options.StubSources = false
	adds := false
	for _, o := range in.export.Convert(options) {
		if o.Value == nil || o.Name.Space == "" {
			continue
		}
		outcome, _ := in.compare(itemOf(o))
		adds = adds || outcome.Outcome == api.Added
		stub := stubs[itemOf(o).Key()]
		if outcome.Outcome != api.Same || stub.Value.Equal(o.Value) {
			continue
		}
		if stub.Value == nil || stub.Kind != o.Kind {
			items = append(items, edit.Item{Kind: o.Kind, Name: o.Name})
		}
		if stub.Value != nil {
			items = append(items, stub)
		}
	}
	if !adds {
		return nil // there is no new SQL to check
	}
	return items
}

func itemOf(o *datasphere.Object) edit.Item {
	return edit.Item{Kind: o.Kind, Name: o.Name, Value: o.Value}
}

// draft converts the export. Without stubs, it changes no object that the project has.
func (in *importer) draft(options datasphere.Options, result *api.Imported) (*edit.Draft, error) {
	var items, spaces []edit.Item
	result.Objects = nil
	converted := in.export.Convert(options)
	if options.StubSources {
		items = in.replaceByStubs(options, converted)
	}
	for _, o := range converted {
		item := itemOf(o)
		var write *edit.Item
		outcome := describe(item)
		if o.Value != nil {
			outcome, write = in.compare(item)
		}
		if o.Value == nil {
			outcome.Outcome, outcome.Reason = api.NotConverted, o.Reason
		} else if outcome.Outcome == api.Changed {
			outcome.Outcome, outcome.Reason = api.Kept, "the project has its own, which differs: "+outcome.Reason
		} else if write != nil && (len(o.Value.Keys) > 0 || o.Kind != "table") {
			items = append(items, item)
		}
		if outcome.Outcome == api.Added {
			outcome.Notes = o.Notes
		}
		if o.SharedWith != "" && outcome.Outcome == api.Added {
			spaces = in.share(spaces, o)
		}
		result.Objects = append(result.Objects, outcome)
	}
	// The export's own space has the first file.
	slices.SortStableFunc(items, func(a, b edit.Item) int { return foreign(a, options.Space) - foreign(b, options.Space) })
	return in.files.Put(append(items, spaces...), in.stem())
}

func foreign(item edit.Item, own string) int {
	if item.Name.Space == own {
		return 0
	}
	return 1
}

// share has an object's space share it.
func (in *importer) share(spaces []edit.Item, o *datasphere.Object) []edit.Item {
	i := slices.IndexFunc(spaces, func(s edit.Item) bool { return s.Name.Name == o.Name.Space })
	if i < 0 {
		i, spaces = len(spaces), append(spaces, edit.Item{Kind: edit.Space, Name: ident.Name{Name: o.Name.Space}})
		spaces[i].Value = in.present[spaces[i].Key()].Value
	}
	spaces[i].Value = spaces[i].Value.With("share", shared(spaces[i].Value.Get("share"), o.SharedWith, o.Name.Name), edit.AtEnd)
	return spaces
}

// refuseFaulty refuses the objects at whose lines there are problems, and reports whether it found any.
func refuseFaulty(draft *edit.Draft, problems []error, refused map[ident.Name]string) (found bool) {
	for _, problem := range problems {
		at, cause := project.PosOf(problem)
		if item, ok := draft.ItemAt(at.File, at.Line); ok && item.Name.Space != "" && refused[item.Name.Key()] == "" {
			// An export has no misspellings, so weir's suggestion is left out, and DuckDB's, which is only a part of its text.
			reason, _, _ := strings.Cut(fault.WithoutGuess(cause), "; Did you mean")
			refused[item.Name.Key()], found = reason, true
		}
	}
	return found
}
