package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite docs/reference/commands.md, and the files that scripts compare with")

const referenceHead = `# Commands

<!-- Generated from the code: go test ./internal/cli -run Fresh -update -->

Results go to stdout; progress and errors go to stderr. A name is NAME or SPACE.NAME, in any letter case.

| Exit code | Means |
|---|---|
| 0 | done |
| 1 | a run failed or was cancelled, a difference was found, or a source could not be used |
| 2 | wrong usage, or an invalid project |

Every command takes these flags:
`

const referenceFoot = "\n## Shell completion\n\n" +
	"`weir completion SHELL` prints a script for bash, zsh, fish or powershell, which completes commands, flags and\n" +
	"the names in the project's files.\n\n```sh\nsource <(weir completion bash)\n```\n"

func TestTheCommandReferenceIsFresh(t *testing.T) {
	root := rootCommand(newApp(Options{}))
	var page strings.Builder
	page.WriteString(referenceHead)
	writeFlags(&page, root.PersistentFlags())
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", group.ID)
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				writeCommand(&page, cmd)
			}
		}
	}
	page.WriteString(referenceFoot)

	const path = "../../docs/reference/commands.md"
	if *update {
		if err := os.WriteFile(path, []byte(page.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if kept, _ := os.ReadFile(path); string(kept) != page.String() {
		t.Error("docs/reference/commands.md is stale; run: go test ./internal/cli -run Fresh -update")
	}
}

// markdown turns the quotes around commands in help texts into code.
var markdown = strings.NewReplacer(`"`, "`", "*", `\*`, "|", `\|`, `\`, `\\`, "\n+", "\n\\+")

func writeCommand(page *strings.Builder, cmd *cobra.Command) {
	text := cmd.Long
	if text == "" {
		text = cmd.Short + "."
	}
	fmt.Fprintf(page, "\n### `%s %s`\n\n%s\n", cmd.Parent().CommandPath(), cmd.Use, markdown.Replace(text))
	writeFlags(page, cmd.LocalFlags())
	if cmd.Example != "" {
		page.WriteString("\n```sh\n")
		for line := range strings.SplitSeq(cmd.Example, "\n") {
			page.WriteString(strings.TrimSpace(line) + "\n")
		}
		page.WriteString("```\n")
	}
	for _, sub := range cmd.Commands() {
		writeCommand(page, sub)
	}
}

func writeFlags(page *strings.Builder, flags *pflag.FlagSet) {
	if flags.HasFlags() {
		page.WriteString("\n| Flag | Does |\n|---|---|\n")
	}
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !strings.Contains(" false 0 [] . ", " "+f.DefValue+" ") && f.DefValue != "" {
			usage += "; by default " + f.DefValue
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.ReplaceAll(name, "|", `\|`), markdown.Replace(usage))
	})
}
