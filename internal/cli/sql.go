package cli

import "github.com/spf13/cobra"

func (a *app) sqlCommands() []*cobra.Command { return nil }
