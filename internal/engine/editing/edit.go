package editing

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/definitions/edit"
	"weir/internal/engine/checks"
	"weir/internal/fault"
	"weir/internal/project"
)

// Outline implements api.Editing.
func (e *Editor) Outline(ctx context.Context, _ api.Reading) (api.Outline, error) {
	files, err := edit.Read(e.workspace.Folder)
	if err != nil {
		return api.Outline{}, fault.Private(err)
	}
	outline := api.Outline{
		Name: filepath.Base(e.workspace.Folder.Dir), Environment: e.workspace.Folder.Env,
		Spaces: files.Spaces(), Entries: files.Entries(), Problems: []string{},
	}
	p, err := e.workspace.Folder.Load()
	// weir reads UTF-16, but does not write it.
	for _, problem := range fault.List(cmp.Or(err, files.ParseError())) {
		outline.Problems = append(outline.Problems, problem.Error())
	}
	if p != nil {
		outline.Name, outline.Protected, outline.Spaces = cmp.Or(p.Name, outline.Name), p.Protected, slices.Clone(p.Spaces)
	}
	if caller := api.CallerOf(ctx); !caller.Sees(api.AllSpaces) {
		narrowOutline(caller, p, &outline)
	}
	return outline, nil
}

// narrowOutline leaves the caller's spaces, and the connections that those may use. The project is nil if it is invalid.
func narrowOutline(caller api.Caller, p *project.Project, outline *api.Outline) {
	outline.Spaces = slices.DeleteFunc(outline.Spaces, func(space string) bool { return !caller.Sees(space) })
	for _, space := range caller.Spaces(api.Viewer) {
		if ident.Index(outline.Spaces, space) < 0 {
			outline.Spaces = append(outline.Spaces, space)
		}
	}
	outline.Entries = slices.DeleteFunc(outline.Entries, func(entry api.Entry) bool {
		if entry.Kind == api.ConnectionKind {
			return p == nil || access.MayBrowse(caller, p, entry.Name.Name) != nil
		}
		return !caller.Sees(entry.Space)
	})
	if len(outline.Problems) > 0 {
		outline.Problems = []string{checks.HiddenProblem}
	}
}

// Grammar implements api.Editing.
func (e *Editor) Grammar(context.Context, api.Reading) (api.Grammar, error) {
	grammar := api.Grammar{Schema: project.Schema, ConnectionKeys: map[string][]string{}}
	for _, t := range e.workspace.Folder.Types {
		grammar.ConnectionKeys[t.Name] = t.KeyNames()
		grammar.ConnectionTypes = append(grammar.ConnectionTypes, api.ConnectionType{Name: t.Name, Title: t.Title, Source: t.Has(project.AsSource)})
	}
	return grammar, nil
}

// Declaration implements api.Editing.
func (e *Editor) Declaration(_ context.Context, r api.DeclarationRequest) (api.Declaration, error) {
	return declarationIn(e.workspace.Folder, r.Kind, r.Space, r.Name)
}

func declarationIn(folder project.Folder, kind, space, name string) (api.Declaration, error) {
	files, err := edit.Read(folder)
	if err != nil {
		return api.Declaration{}, fault.Private(err)
	}
	return files.Declaration(kind, space, name)
}

// Edit implements api.Editing.
func (e *Editor) Edit(ctx context.Context, r api.EditRequest) (api.Declaration, error) {
	e.saving.Lock()
	defer e.saving.Unlock()
	draft, _, err := e.loadDraft(ctx, r)
	if err == nil {
		err = draft.Save(ctx)
	}
	if err != nil {
		return api.Declaration{}, err
	}
	e.listeners.Refresh()
	if r.Remove {
		return api.Declaration{Entry: api.Entry{Kind: r.Kind, Name: ident.Name{Space: r.Space, Name: r.Name}}, Scripts: map[string]string{}}, nil
	}
	return declarationIn(draft.Folder(), r.Kind, r.Space, cmp.Or(r.Rename, r.Name))
}

// TryEdit implements api.Editing.
func (e *Editor) TryEdit(ctx context.Context, r api.TryRequest) (api.TriedEdit, error) {
	draft, p, err := e.loadDraft(ctx, r.EditRequest)
	if draft == nil {
		return api.TriedEdit{}, err
	}
	if err == nil {
		err = e.checker.DraftMistakes(ctx, p, ident.Name{Space: r.Space, Name: cmp.Or(r.Rename, r.Name)})
	}
	tried := api.TriedEdit{Problems: []string{}}
	for _, problem := range fault.List(err) {
		tried.Problems = append(tried.Problems, problem.Error())
	}
	shown, err := declarationIn(draft.Folder(), r.Kind, r.Space, cmp.Or(r.Rename, r.Name))
	tried.File, tried.Line, tried.YAML = shown.File, shown.Line, shown.YAML
	return tried, err
}

// loadDraft returns the project as an edit would leave it, if the caller may make
// that edit. If the project would be invalid, the draft comes with the error.
func (e *Editor) loadDraft(ctx context.Context, r api.EditRequest) (*edit.Draft, *project.Project, error) {
	files, err := edit.Read(e.workspace.Folder)
	if err != nil {
		return nil, nil, fault.Private(err)
	}
	caller := api.CallerOf(ctx)
	if !caller.IsServerAdmin() && files.NamesNewScript(r) {
		return nil, nil, access.Denied(caller, api.Administrator, api.AllSpaces, "naming a file of the server")
	}
	draft, err := files.Draft(r)
	if err != nil {
		return nil, nil, err
	}
	after, err := draft.Folder().Load()
	if err != nil {
		return draft, nil, ownProblems(caller, draft, r, err)
	}
	if caller.IsServerAdmin() {
		return draft, after, nil
	}
	before, err := e.workspace.Folder.Load()
	if err != nil {
		// An edit that repairs the files is authorized as its deploy will be.
		before, err = e.workspace.Deployed()
	}
	if err = cmp.Or(err, access.AuthorizeChange(caller, before, after)); err != nil {
		return nil, nil, err
	}
	if err := authorizeInOtherEnvironments(caller, draft.Folder()); err != nil {
		return nil, nil, err
	}
	return draft, after, nil
}

// authorizeInOtherEnvironments authorizes an edit there too, since this environment's overrides may hide a part of it.
func authorizeInOtherEnvironments(caller api.Caller, edited project.Folder) error {
	for _, folder := range edited.OtherEnvironments() {
		before, err := folder.With(nil).Load()
		if err != nil {
			continue // The default environment need not be valid, and nothing is deployed from one that isn't.
		}
		after, err := folder.Load()
		if err == nil {
			err = access.AuthorizeChange(caller, before, after)
		}
		if err != nil {
			return fault.At("in the environment "+folder.Env, err)
		}
	}
	return nil
}

// ownProblems filters an invalid project's errors for a caller who does not see all spaces. It keeps those
// in the edited lines, without weir's spelling suggestions, which may name objects of any space.
func ownProblems(caller api.Caller, draft *edit.Draft, r api.EditRequest, all error) error {
	if caller.Sees(api.AllSpaces) {
		return all
	}
	files, err := edit.Read(draft.Folder())
	if err != nil {
		return fault.Private(err)
	}
	own, _ := files.Declaration(r.Kind, r.Space, cmp.Or(r.Rename, r.Name)) // one that is removed has no lines
	hidden := slices.DeleteFunc(files.Spaces(), caller.Sees)
	// An error about SPACE.NAME can reveal what that space has, even if it does not name the space.
	readsOthers := slices.ContainsFunc(hidden, func(space string) bool { return strings.Contains(ident.Fold(own.YAML), ident.Fold(space)+".") })
	var kept []error
	for _, problem := range fault.List(all) {
		text := fault.WithoutGuess(problem)
		namesOthers := readsOthers || slices.ContainsFunc(hidden, func(space string) bool { return hasWord(text, space) })
		at, _ := project.PosOf(problem)
		isOwn := at.File == own.File && at.Line > 0 && own.Line <= at.Line && at.Line < own.Line+strings.Count(own.YAML, "\n")
		if !isOwn || namesOthers {
			return errors.Join(append(kept, fault.Invalidf(checks.HiddenProblem))...)
		}
		kept = append(kept, fault.Invalidf("%s", text))
	}
	return errors.Join(kept...)
}

func hasWord(text, word string) bool {
	return regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + regexp.QuoteMeta(word) + `($|[^\pL\pN_])`).MatchString(text)
}
