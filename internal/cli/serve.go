package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/access"
	"weir/internal/api"
	"weir/internal/engine"
	"weir/internal/fault"
	"weir/internal/serve/client"
	"weir/internal/serve/pgwire"
	"weir/internal/serve/server"
	"weir/web"
)

// serving is one `weir serve`.
type serving struct {
	*app
	network           server.Options
	limits            access.Limits
	certFile, keyFile string
	sqlAddress        string
	endpoint          *pgwire.Server
	// opened, unless nil, is called with the owner's sign-in link.
	opened func(link string)
}

// newServing has the defaults of all flags.
func newServing(a *app) *serving {
	return &serving{
		app:     a,
		network: server.Options{App: web.Handler(), MaxConnections: 500, OIDC: server.OIDC{Claim: "email"}},
		limits:  access.Limits{QueryTime: 5 * time.Minute, Rows: 10_000_000},
	}
}

func serveCommand(a *app) *cobra.Command {
	s := newServing(a)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run schedules and continuous flows, and answer the team, until stopped",
		Long: `Run schedules and continuous flows, as they are deployed, and serve the REST API and the web app, until
Ctrl-C or SIGTERM. All other commands work meanwhile, as clients of the server.

Everyone on the network signs in, also on loopback. It prints a link that signs you in as its owner.
With --json, its log is one object a line on stdout.`,
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.serve(cmd.Context()) },
	}
	flags, n := cmd.Flags(), &s.network
	flags.StringVar(&n.Address, "listen", "", "serve HTTP on `ADDR`; without it, "+server.DefaultAddress+", or a free port if that is taken")
	flags.StringVar(&s.sqlAddress, "sql-listen", "", "answer SQL in PostgreSQL's protocol on `ADDR`, such as 127.0.0.1:5432")
	flags.StringVar(&n.URL, "url", "", "the `URL` by which users reach the server, if it has a name or a proxy")
	flags.StringVar(&s.certFile, "tls-cert", "", "use TLS, with the certificate chain in this PEM `FILE`")
	flags.StringVar(&s.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's key")
	flags.StringVar(&n.OIDC.Issuer, "oidc-issuer", "", "let users sign in with the OpenID Connect provider at `URL`")
	flags.StringVar(&n.OIDC.ClientID, "oidc-client-id", "", "weir's `ID` at that provider; its secret is $WEIR_OIDC_CLIENT_SECRET")
	flags.StringVar(&n.OIDC.Claim, "oidc-claim", n.OIDC.Claim, "the `CLAIM` that is the user's name")
	flags.DurationVar(&s.limits.QueryTime, "query-timeout", s.limits.QueryTime, "end a query from the network after this `TIME`; 0 is never")
	flags.Int64Var(&s.limits.Rows, "max-rows", s.limits.Rows, "refuse a query from the network more than `N` rows; 0 is no limit")
	flags.IntVar(&n.MaxConnections, "max-connections", n.MaxConnections, "refuse more than `N` connections to a port")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsRequiredTogether("oidc-issuer", "oidc-client-id")
	return cmd
}

func (s *serving) serve(ctx context.Context) error {
	if s.limits.QueryTime < 0 || s.limits.Rows < 0 || s.network.MaxConnections < 1 {
		return fault.Invalidf("a limit is too low").Fix("give --max-connections at least 1, and --query-timeout and --max-rows at least 0")
	}
	options, err := s.dispatch.workspace()
	if err == nil && s.certFile != "" {
		s.network.TLS, err = server.LoadTLS(s.certFile, s.keyFile)
	}
	if err != nil {
		return err
	}
	log := s.out.newServerLog()
	s.network.Log, s.network.OIDC.ClientSecret = log.Logger, os.Getenv("WEIR_OIDC_CLIENT_SECRET")
	options.Serving = true
	serve := func(e *engine.Engine, listening *server.Server) error {
		defer s.closeEndpoint()
		return e.Serve(ctx, log.show, func() error { return s.open(e, listening) })
	}
	return s.dispatch.holdOrAsk(ctx, options, serve, func(other api.Service) error {
		holder, err := other.Holder(ctx, api.Reading{})
		switch {
		case err != nil:
			return err
		case holder.Serving:
			return fault.New("environment %s is being served already, by process %d", options.Folder.Env, holder.PID)
		}
		return &client.Unanswered{Holder: &holder}
	})
}

// open lets the network in, once the engine is ready for it.
func (s *serving) open(e *engine.Engine, listening *server.Server) error {
	e.Guard().Limits = s.limits
	token, err := e.Guard().OwnerToken()
	if err != nil {
		return err
	}
	url, err := listening.Open(s.network)
	if err != nil {
		return err
	}
	s.network.Log.Info("listening on " + url)
	if err := s.openEndpoint(e); err != nil {
		return err
	}
	// The link is for whoever started the server, and stays out of the log that --json writes.
	link := url + "/?token=" + token
	fmt.Fprintf(s.Stderr, "\n  Sign in as the owner: %s\n\n", link)
	if s.opened != nil {
		s.opened(link)
	}
	return nil
}

func (s *serving) openEndpoint(e *engine.Engine) (err error) {
	if s.sqlAddress == "" {
		return nil
	}
	s.endpoint, err = pgwire.Listen(e, pgwire.Options{Address: s.sqlAddress, TLS: s.network.TLS, MaxConnections: s.network.MaxConnections, Log: s.network.Log})
	if err == nil {
		s.network.Log.Info("answering SQL on " + s.endpoint.Address())
	}
	return err
}

func (s *serving) closeEndpoint() {
	if s.endpoint != nil {
		s.endpoint.Close()
	}
}

func openAPICommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "openapi", Short: "Print the OpenAPI document of the REST API",
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.Stdout.Write(server.Document())
			return err
		},
	}
}
