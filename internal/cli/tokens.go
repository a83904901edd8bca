package cli

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/fault"
)

func createTokenCommand(a *app) *cobra.Command {
	var request api.TokenRequest
	cmd := &cobra.Command{
		Use:   "create USER",
		Short: "Make a token, and print it once",
		Long:  "Make a token for the REST API, the web app, --server and the SQL endpoint, and print it. Only its hash is kept.",
		Args:  argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.User = args[0]
			token, err := call(cmd.Context(), a, api.Service.CreateToken, request)
			if err != nil {
				return err
			}
			return a.out.write(token, func(w io.Writer) { fmt.Fprintln(w, token.Secret) })
		},
	}
	cmd.Flags().StringVar(&request.Label, "label", "", "say by this `TEXT` what it is for")
	cmd.Flags().StringVar(&request.Expires, "expires", "", "let it expire after a `TIME` such as 90d")
	return cmd
}

func listTokensCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list [USER]", Short: "List tokens, without their secrets",
		Args: argCount(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			tokens, err := call(cmd.Context(), a, api.Service.Tokens, api.TokensRequest{User: optional(args, 0)})
			if err != nil {
				return err
			}
			when := func(t *time.Time) string {
				if t == nil {
					return "never"
				}
				return localTime(*t)
			}
			return a.out.write(tokens, func(w io.Writer) {
				list := newTable(w, "ID", "USER", "CREATED", "EXPIRES", "USED", "LABEL")
				for _, t := range tokens {
					list.row(t.ID, t.User, localTime(t.CreatedAt), when(t.ExpiresAt), when(t.UsedAt), t.Label)
				}
				list.flush()
			})
		},
	}
}

func revokeTokenCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID", Short: "Revoke a token, with the sessions and tokens that were made with it",
		Args: argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return fault.Invalidf("a token is revoked by its id").Fix("`weir token list` shows the ids")
			}
			token, err := call(cmd.Context(), a, api.Service.RevokeToken, api.RevokeTokenRequest{ID: id})
			if err != nil {
				return err
			}
			return a.out.write(token, func(w io.Writer) { fmt.Fprintf(w, "token %d of %s is revoked\n", token.ID, token.User) })
		},
	}
}
