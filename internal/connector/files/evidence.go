package files

import (
	"slices"

	"weir/internal/connector/files/notation"
	"weir/internal/data/ident"
)

// evidence is what an object's files prove about the notation of their numbers and dates, and which columns were read by that.
type evidence struct {
	// Proofs is keyed by the folded column name. Proved is the union of all proofs, and Mixed has the notations on which one column contradicts itself.
	Proofs  map[string]notation.Notations `json:"proofs,omitempty"`
	Proved  notation.Notations            `json:"proved,omitempty"`
	Mixed   notation.Notations            `json:"mixed,omitempty"`
	Assumed []assumption                  `json:"assumed,omitempty"`
	// SectionNumbers is keyed by the folded column name too.
	Chapters map[string]notation.SectionNumbers `json:"chapters,omitempty"`
}

// assumption is a notation that was used for a column whose own values did not decide it, and was taken from other columns or files.
type assumption struct {
	Column string             `json:"n"`
	File   notation.Notations `json:"file,omitempty"`
	Among  notation.Notations `json:"among"`
	Way    notation.Notations `json:"way,omitempty"`
}

func (e *evidence) hints(column string, file notation.Notations) notation.Hints {
	return notation.Hints{Column: e.Proofs[ident.Fold(column)], File: file, Object: e.Proved, Mixed: e.Mixed, SectionNumbers: e.Chapters[ident.Fold(column)]}
}

func (e *evidence) prove(column string, ways notation.Notations) {
	if ways == 0 {
		return
	} else if e.Proofs == nil {
		e.Proofs = map[string]notation.Notations{}
	}
	ways = (ways | e.Proofs[ident.Fold(column)]).Completed()
	e.Proofs[ident.Fold(column)] = ways
	e.Proved |= ways
	e.Mixed |= ways & ways.Opposite()
}

func (e *evidence) addChapters(column string, chapters notation.SectionNumbers) {
	if chapters.IsZero() {
		return
	} else if e.Chapters == nil {
		e.Chapters = map[string]notation.SectionNumbers{}
	}
	e.Chapters[ident.Fold(column)] = e.Chapters[ident.Fold(column)].Join(chapters)
}

func (e *evidence) assume(column string, file notation.Notations, v notation.Inference) {
	if v.Among != 0 {
		e.keep(assumption{ident.Fold(column), file, v.Among, v.Notation & v.Among})
	}
}

func (e *evidence) keep(a assumption) {
	if !slices.Contains(e.Assumed, a) {
		e.Assumed = append(e.Assumed, a)
	}
}

func (e *evidence) add(other evidence) {
	for column, ways := range other.Proofs {
		e.prove(column, ways)
	}
	for column, chapters := range other.Chapters {
		e.addChapters(column, chapters)
	}
	for _, a := range other.Assumed {
		e.keep(a)
	}
}

// keptAfterReplacing returns the evidence that stays valid when all files are replaced: the
// proofs that the new files don't contradict, and which columns hold amounts.
func (e *evidence) keptAfterReplacing(files []*file) evidence {
	var contradicted notation.Notations
	for _, f := range files {
		contradicted |= f.proved.Opposite()
	}
	next := evidence{Proved: e.Proved &^ contradicted}
	for column, ways := range e.Proofs {
		next.prove(column, ways&^contradicted)
	}
	for column, chapters := range e.Chapters {
		next.addChapters(column, notation.SectionNumbers{Amounts: chapters.Amounts})
	}
	return next
}

// contradicted returns an assumption that later evidence contradicts. Assumptions for which there is still no evidence are kept.
func (e *evidence) contradicted(later evidence) (assumption, bool) {
	for _, a := range e.Assumed {
		hints := later.hints(a.Column, a.File)
		if hints.Resolve(a.Among) != a.Way && hints.Object&a.Among&^a.Way != 0 {
			return a, true
		}
	}
	return assumption{}, false
}
