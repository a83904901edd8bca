package cli

import "github.com/spf13/cobra"

func (a *app) chainCommands() []*cobra.Command { return nil }
