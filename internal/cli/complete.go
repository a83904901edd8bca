package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/data/ident"
	"weir/internal/project"
)

// completer suggests arguments for the shell's completion.
type completer struct{ *location }

// firstArg offers words from the project's files for a command's first
// argument. It needs no lock, so it is quick whatever else is running.
func (c completer) firstArg(offer func(p *project.Project, typed string) []cobra.Completion) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return c.fromProject(typed, offer)
	}
}

func (c completer) fromProject(typed string, offer func(*project.Project, string) []cobra.Completion) ([]cobra.Completion, cobra.ShellCompDirective) {
	var offered []cobra.Completion
	if folder, err := c.folder(); err == nil {
		if p, err := folder.Load(); err == nil {
			offered = slices.DeleteFunc(offer(p, typed), func(word string) bool {
				return !strings.HasPrefix(ident.Fold(word), ident.Fold(typed))
			})
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

// runnable offers the runnable objects of the given kinds, or of all.
func (c completer) runnable(kinds ...project.Kind) cobra.CompletionFunc {
	return c.firstArg(func(p *project.Project, typed string) (offered []cobra.Completion) {
		for _, object := range p.Objects() {
			if _, ok := project.AsRunnable(object); ok && (len(kinds) == 0 || slices.Contains(kinds, object.Kind())) {
				offered = append(offered, completion(p, typed, object.Head().Name, object.Kind()))
			}
		}
		return offered
	})
}

// anything offers every object and every table that the files name.
func (c completer) anything() cobra.CompletionFunc {
	return c.firstArg(func(p *project.Project, typed string) (offered []cobra.Completion) {
		for _, object := range p.Objects() {
			offered = append(offered, completion(p, typed, object.Head().Name, object.Kind()))
			for _, table := range project.Targets(object) {
				if p.Object(table) == nil {
					offered = append(offered, completion(p, typed, table, project.KindTable))
				}
			}
		}
		return offered
	})
}

// completion spells a name as the user has begun to: with or without its space, and with a selection's +.
func completion(p *project.Project, typed string, name ident.Name, kind project.Kind) cobra.Completion {
	word := name.Name
	if strings.Contains(typed, ".") || name.Space != p.Space {
		word = name.String()
	}
	if strings.HasPrefix(typed, "+") {
		word = "+" + word
	}
	return cobra.CompletionWithDesc(word, kind.String())
}

// flowObject offers the objects of the flow that is the first argument.
func (c completer) flowObject(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.fromProject(typed, func(p *project.Project, _ string) (offered []cobra.Completion) {
		found, _ := p.Find(optional(args, 0))
		if flow, ok := found.(*project.ReplicationFlow); ok {
			for _, object := range flow.Objects {
				if !object.IsPattern() {
					offered = append(offered, object.Name)
				}
			}
		}
		return offered
	})
}

// completeFlag says how to complete a flag that the command has.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err)
	}
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
