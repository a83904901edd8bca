package transport

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/edit"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// importer is one import.
type importer struct {
	*File
	project *project.Project
	files   *edit.Files
	check   Check
	// present is what the project declares.
	present    map[ident.Name]edit.Item
	undeclared Undeclared
	// known are the project's own problems, once they have been asked for.
	known map[string]bool
}

func byKey(items []edit.Item) map[ident.Name]edit.Item {
	found := map[ident.Name]edit.Item{}
	for _, item := range items {
		found[item.Key()] = item
	}
	return found
}

func changes(result api.Imported) bool {
	return slices.ContainsFunc(result.Objects, func(o api.Transported) bool { return o.Outcome == api.Changed })
}

// compare says what importing an item does, and returns the item to write, if any.
func (in *importer) compare(item edit.Item) (api.Transported, *edit.Item) {
	outcome := describe(item)
	had, ok := in.present[item.Key()]
	if ok && item.Kind == edit.Space {
		item.Value = joinSpaces(had.Value, item.Value)
	}
	_, made := in.undeclared[item.Key()]
	switch {
	case made && item.Kind == string(project.KindTable):
		outcome.Outcome, outcome.Reason = api.Kept, "the project has its own, which was loaded or made by SQL"
	case !ok:
		outcome.Outcome = api.Added
		return outcome, &item
	case had.Kind == item.Kind && had.Value.Equal(item.Value):
		outcome.Outcome = api.Same
	case item.Kind == edit.Connection || item.Kind == edit.Setting && item.Name.Name == "mask_key":
		outcome.Outcome, outcome.Reason = api.Kept, "the project has its own"
	case had.Kind != item.Kind:
		outcome.Outcome, outcome.Reason = api.Changed, "the project has a "+project.Kind(had.Kind).String()+" of that name"
		return outcome, &item
	default:
		outcome.Outcome, outcome.Reason = api.Changed, differences(had.Value, item.Value)
		return outcome, &item
	}
	return outcome, nil
}

// joinSpaces adds to a space what another declaration of it shares.
func joinSpaces(had, other *yamledit.Value) *yamledit.Value {
	share := had.Get("share")
	if added := other.Get("share"); added != nil {
		for i, with := range added.Keys {
			for _, name := range added.Items[i].Items {
				share = shared(share, with, name.Text)
			}
		}
	}
	return had.With("share", share, edit.AtEnd)
}

func differences(had, now *yamledit.Value) string {
	if had.Kind == yamledit.Scalar {
		return had.Text + " becomes " + now.Text
	}
	var keys []string
	for _, key := range slices.Concat(now.Keys, had.Keys) {
		if !had.Get(key).Equal(now.Get(key)) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, ", ")
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

// merge drafts a package's objects into the project.
func (in *importer) merge(ctx context.Context, result *api.Imported) (*edit.Draft, error) {
	var items []edit.Item
	for _, item := range in.items {
		outcome, write := in.compare(item)
		if write != nil {
			items = append(items, *write)
		}
		for _, match := range variable.FindAllStringSubmatch(string(item.Value.JSON()), -1) {
			if write != nil && item.Name.Space == "" && !in.project.HasVariable(match[1]) {
				outcome.Notes = append(outcome.Notes, "set "+match[1]+" in .env")
			}
		}
		if outcome.Outcome == api.Added && item.Value.Get("open").String() == "true" {
			outcome.Notes = append(outcome.Notes, "it starts empty, as a package has no rows")
		}
		// Setting a zone changes the results of what the project has too.
		if item.Name.Name == "time_zone" && item.Kind == edit.Setting && outcome.Outcome == api.Added && item.Value.Text != "UTC" && len(in.project.Objects()) > 0 {
			outcome.Outcome, outcome.Reason = api.Changed, "UTC becomes "+item.Value.Text
		}
		result.Objects = append(result.Objects, outcome)
	}
	zoned := slices.ContainsFunc(in.items, func(item edit.Item) bool { return item.Kind == edit.Setting && item.Name.Name == "time_zone" })
	if zone := in.project.Declared.TimeZone; !zoned && zone != "" && zone != "UTC" {
		result.Notes = append(result.Notes, "the package comes from a project in UTC; here its dates and schedules are in "+zone)
	}
	draft, err := in.files.Put(items, in.stem())
	if err != nil {
		return nil, err
	}
	return draft, in.refuse(in.problems(ctx, draft))
}

// problems returns those of a draft that the project does not have without it.
func (in *importer) problems(ctx context.Context, draft *edit.Draft) []error {
	problems := in.check(ctx, draft.Folder())
	if len(problems) > 0 && in.known == nil {
		in.known = map[string]bool{}
		for _, problem := range in.check(ctx, in.project.Folder) {
			in.known[problem.Error()] = true
		}
	}
	return slices.DeleteFunc(problems, func(problem error) bool { return in.known[problem.Error()] })
}

func (in *importer) refuse(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.Join(append(problems, fault.Invalidf("nothing was imported, since %s would leave the project with these problems", in.name))...)
}
