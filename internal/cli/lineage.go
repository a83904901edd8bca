package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/api"
)

func lineageCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "lineage NAME",
		Short: "Show where an object's or a table's data comes from and goes to",
		Args:  argCount(1, 1), ValidArgsFunction: a.complete.anything(),
		RunE: func(cmd *cobra.Command, args []string) error {
			lineage, err := call(cmd.Context(), a, api.Service.Lineage, api.LineageRequest{Name: args[0]})
			if err != nil {
				return err
			}
			return a.out.write(lineage, func(w io.Writer) {
				fmt.Fprintln(w, describeNode(lineage.Node))
				if lineage.Freshness != nil && lineage.HeldUp != "" {
					fmt.Fprintln(w, "held up:", printable(lineage.HeldUp))
				}
				up, down := newTree(w, lineage.Upstream), newTree(w, lineage.Downstream)
				for _, edge := range lineage.Edges {
					up.link(edge.To, edge.From)
					down.link(edge.From, edge.To)
				}
				up.write("Upstream", lineage.ID)
				down.write("Downstream", lineage.ID)
			})
		},
	}
}

// describeNode gives the lag of what holds rows.
func describeNode(n api.Node) string {
	text := fmt.Sprintf("%s (%s)", printable(n.ID), words(n.Kind))
	if n.Freshness != nil && n.LagMS != nil && (n.Kind == "table" || n.Kind == "view" || n.Kind == "remote_table") {
		text += ", lag " + lagText(*n.Freshness)
	}
	return text
}

// tree prints one side of a lineage, and what lies beyond a node only once.
type tree struct {
	w        io.Writer
	nodes    map[string]api.Node
	branches map[string][]string
	printed  map[string]bool
}

func newTree(w io.Writer, nodes []api.Node) *tree {
	t := &tree{w, map[string]api.Node{}, map[string][]string{}, map[string]bool{}}
	for _, node := range nodes {
		t.nodes[node.ID] = node
	}
	return t
}

func (t *tree) link(near, far string) {
	if _, ok := t.nodes[far]; ok {
		t.branches[near] = append(t.branches[near], far)
	}
}

func (t *tree) write(title, root string) {
	if len(t.branches[root]) == 0 {
		fmt.Fprintf(t.w, "\n%s: nothing\n", title)
		return
	}
	fmt.Fprintf(t.w, "\n%s:\n", title)
	t.printBelow(root, "")
}

func (t *tree) printBelow(id, indent string) {
	t.printed[id] = true
	for i, next := range t.branches[id] {
		fork, stem := "├─ ", "│  "
		if i == len(t.branches[id])-1 {
			fork, stem = "└─ ", "   "
		}
		line := indent + fork + describeNode(t.nodes[next])
		if t.printed[next] && len(t.branches[next]) > 0 {
			fmt.Fprintln(t.w, line+", as above")
			continue
		}
		fmt.Fprintln(t.w, line)
		t.printBelow(next, indent+stem)
	}
}
