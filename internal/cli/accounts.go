package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
)

func userCommand(a *app) *cobra.Command {
	user := &cobra.Command{Use: "user", Short: "Add, list and remove the users of the server"}
	user.AddCommand(addUserCommand(a), listUsersCommand(a), passwordCommand(a), removeUserCommand(a))
	return user
}

func tokenCommand(a *app) *cobra.Command {
	token := &cobra.Command{Use: "token", Short: "Create, list and revoke tokens"}
	token.AddCommand(createTokenCommand(a), listTokensCommand(a), revokeTokenCommand(a))
	return token
}

// printUser prints the result of a change to a user.
func (p *printer) printUser(user api.User, err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	return p.write(user, func(w io.Writer) { fmt.Fprintln(w, printable(fmt.Sprintf(format, args...))) })
}

func addUserCommand(a *app) *cobra.Command {
	var withPassword bool
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, who has no role yet",
		Args:  argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request := api.PasswordRequest{UserRequest: api.UserRequest{User: args[0]}}
			if withPassword {
				if request.Password, err = askSecret(a, bufio.NewReader(a.Stdin), "Password"); err != nil {
					return err
				}
			}
			user, err := call(cmd.Context(), a, api.Service.AddUser, request)
			return a.out.printUser(user, err, "%s is added; next, `weir grant ROLE SPACE %[1]s` and `weir token create %[1]s`", user.Name)
		},
	}
	cmd.Flags().BoolVar(&withPassword, "password", false, "ask for a password for the web app, or read it from stdin")
	return cmd
}

// askSecret reads a line that is not empty, which a terminal does not show.
func askSecret(a *app, piped *bufio.Reader, prompt string) (secret string, err error) {
	if isTerminal(a.Stdin) {
		fmt.Fprint(a.Stderr, prompt, ": ")
		var typed []byte
		typed, err = term.ReadPassword(int(a.Stdin.(*os.File).Fd()))
		secret = string(typed)
		fmt.Fprintln(a.Stderr)
	} else if secret, err = piped.ReadString('\n'); errors.Is(err, io.EOF) {
		err = nil
	}
	secret = strings.TrimRight(secret, "\r\n")
	if secret == "" && err == nil {
		err = fault.Invalidf("no password was given").Fix("type it, or pipe it to stdin")
	}
	return secret, err
}

func passwordCommand(a *app) *cobra.Command {
	var none, own bool
	cmd := &cobra.Command{
		Use:   "password NAME",
		Short: "Set a user's password for the web app, and end the user's sessions",
		Args:  argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request, piped := api.PasswordRequest{UserRequest: api.UserRequest{User: args[0]}}, bufio.NewReader(a.Stdin)
			if own {
				request.Current, err = askSecret(a, piped, "Current password")
			}
			if !none && err == nil {
				request.Password, err = askSecret(a, piped, "New password")
			}
			if err != nil {
				return err
			}
			user, err := call(cmd.Context(), a, api.Service.SetPassword, request)
			return a.out.printUser(user, err, "%s has %s password", user.Name, map[bool]string{true: "a new", false: "no"}[user.HasPassword])
		},
	}
	cmd.Flags().BoolVar(&none, "none", false, "take the password away")
	cmd.Flags().BoolVar(&own, "own", false, "ask for the current password first, which takes no administrator")
	return cmd
}

func listUsersCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the users with their roles",
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			users, err := call(cmd.Context(), a, api.Service.Users, api.Reading{})
			if err != nil {
				return err
			}
			return a.out.write(users, func(w io.Writer) {
				list := newTable(w, "USER", "PASSWORD", "ROLES")
				for _, user := range users {
					var roles []string
					for _, g := range user.Grants {
						roles = append(roles, string(g.Role)+" in "+g.Space)
					}
					list.row(user.Name, map[bool]string{true: "yes", false: "no"}[user.HasPassword], strings.Join(roles, ", "))
				}
				list.flush()
			})
		},
	}
}

func removeUserCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Aliases: []string{"delete", "rm"}, Short: "Remove a user, with all roles and tokens",
		Args: argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			user, err := call(cmd.Context(), a, api.Service.RemoveUser, api.UserRequest{User: args[0]})
			return a.out.printUser(user, err, "%s is removed", user.Name)
		},
	}
}

func grantCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "grant ROLE SPACE USER",
		Short: "Give a user a role in a space",
		Long: `Give a user a role in a space, in place of any that the user had there. Each role includes those before it:
viewer, integrator, modeler, administrator.

The space '*' stands for all, and for what belongs to none: connections, settings, Python and users.`,
		Example: "weir grant viewer FINANCE alice\nweir grant administrator '*' bob",
		Args:    argCount(3, 3), ValidArgsFunction: a.complete.grant,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := api.GrantRequest{Role: api.Role(args[0]), Space: args[1], UserRequest: api.UserRequest{User: args[2]}}
			user, err := call(cmd.Context(), a, api.Service.Grant, request)
			return a.out.printUser(user, err, "%s is %s in %s", user.Name, args[0], args[1])
		},
	}
}

func revokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ROLE SPACE USER", Short: "Take a user's role in a space away",
		Args: argCount(3, 3), ValidArgsFunction: a.complete.grant,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := api.RevokeRequest{Role: api.Role(args[0]), Space: args[1], UserRequest: api.UserRequest{User: args[2]}}
			user, err := call(cmd.Context(), a, api.Service.Revoke, request)
			return a.out.printUser(user, err, "%s is no longer %s in %s", user.Name, args[0], args[1])
		},
	}
}

func (c completer) grant(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return c.fromProject(typed, func(p *project.Project, _ string) (offered []cobra.Completion) {
		switch len(args) {
		case 0:
			for _, role := range api.Roles {
				offered = append(offered, string(role))
			}
		case 1:
			offered = append(offered, p.Spaces...)
		}
		return offered
	})
}

func auditCommand(a *app) *cobra.Command {
	var request api.AuditRequest
	cmd := &cobra.Command{
		Use: "audit [USER]", Short: "List changes, sign-ins and refusals, the newest first",
		Args: argCount(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.User = optional(args, 0)
			entries, err := call(cmd.Context(), a, api.Service.Audit, request)
			if err != nil {
				return err
			}
			return a.out.write(entries, func(w io.Writer) {
				list := newTable(w, "ID", "TIME", "USER", "FROM", "ACTION", "SPACE", "OUTCOME", "DETAIL")
				for _, e := range entries {
					list.row(e.ID, localTime(e.Time), e.User, e.Address, words(e.Action), e.Space, e.Outcome, e.Detail)
				}
				list.flush()
			})
		},
	}
	cmd.Flags().IntVarP(&request.Limit, "limit", "n", 50, "list at most `N` entries")
	cmd.Flags().Int64Var(&request.Before, "before", 0, "list only entries with a lower `ID`")
	return cmd
}
