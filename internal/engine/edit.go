package engine

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"weir/internal/api"
	"weir/internal/edit"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
)

// Outline implements api.Editing.
func (e *Engine) Outline(ctx context.Context, _ api.Reading) (api.Outline, error) {
	files, err := edit.Read(e.folder)
	if err != nil {
		return api.Outline{}, err
	}
	outline := api.Outline{
		Name: filepath.Base(e.folder.Dir), Environment: e.folder.Env,
		Spaces: files.Spaces(), Entries: files.Entries(), Problems: []string{},
	}
	p, err := e.folder.Load()
	for _, problem := range fault.List(err) {
		outline.Problems = append(outline.Problems, problem.Error())
	}
	if p != nil {
		outline.Name, outline.Protected, outline.Spaces = cmp.Or(p.Name, outline.Name), p.Protected, slices.Clone(p.Spaces)
	}
	return outline, nil
}

// Grammar implements api.Editing.
func (e *Engine) Grammar(context.Context, api.Reading) (api.Grammar, error) {
	return api.Grammar{Schema: project.Schema, ConnectionKeys: project.ConnectionKeys()}, nil
}

// Declaration implements api.Editing.
func (e *Engine) Declaration(ctx context.Context, r api.DeclarationRequest) (api.Declaration, error) {
	return declarationIn(e.folder, r.Kind, r.Space, r.Name)
}

func declarationIn(folder project.Folder, kind, space, name string) (api.Declaration, error) {
	files, err := edit.Read(folder)
	if err != nil {
		return api.Declaration{}, err
	}
	return files.Declaration(kind, space, name)
}

// Edit implements api.Editing.
func (e *Engine) Edit(ctx context.Context, r api.EditRequest) (api.Declaration, error) {
	e.editing.Lock()
	defer e.editing.Unlock()
	draft, _, err := e.loadDraft(ctx, r)
	if err == nil {
		err = draft.Save(ctx)
	}
	if err != nil {
		return api.Declaration{}, err
	}
	if r.Remove {
		return api.Declaration{Entry: api.Entry{Kind: r.Kind, Name: ident.Name{Space: r.Space, Name: r.Name}}}, nil
	}
	return declarationIn(draft.Folder(), r.Kind, r.Space, cmp.Or(r.Rename, r.Name))
}

// TryEdit implements api.Editing.
func (e *Engine) TryEdit(ctx context.Context, r api.TryRequest) (api.TriedEdit, error) {
	draft, _, err := e.loadDraft(ctx, r.EditRequest)
	if draft == nil {
		return api.TriedEdit{}, err
	}
	tried := api.TriedEdit{Problems: []string{}}
	for _, problem := range fault.List(err) {
		tried.Problems = append(tried.Problems, problem.Error())
	}
	shown, err := declarationIn(draft.Folder(), r.Kind, r.Space, cmp.Or(r.Rename, r.Name))
	tried.File, tried.Line, tried.YAML = shown.File, shown.Line, shown.YAML
	return tried, err
}

// loadDraft returns the project as an edit would leave it. If that is invalid, the draft comes with the error.
func (e *Engine) loadDraft(ctx context.Context, r api.EditRequest) (*edit.Draft, *project.Project, error) {
	files, err := edit.Read(e.folder)
	if err != nil {
		return nil, nil, err
	}
	draft, err := files.Draft(r)
	if err != nil {
		return nil, nil, err
	}
	after, err := draft.Folder().Load()
	return draft, after, errors.Join(err)
}
