package e2e

import (
	"regexp"
	"testing"

	"weir/internal/testkit/teamtest"
)

// team is a project under `weir serve`.
type team struct {
	*Project
	server *Process
	URL    string
	Owner  teamtest.Member
}

var signInLink = regexp.MustCompile(`(https?://\S+)/\?token=(\S+)`)

// newTeam serves the project of teamtest, with TF and all that it reads loaded.
func newTeam(t *testing.T, flags ...string) *team {
	t.Parallel()
	p := NewProject(t, teamtest.YAML)
	teamtest.WriteFiles(p)
	p.Run("+TF")
	return serveTeam(p, flags...)
}

func serveTeam(p *Project, flags ...string) *team {
	server := p.Serve(append([]string{"--listen", "127.0.0.1:0"}, flags...)...)
	link := signInLink.FindStringSubmatch(server.Output())
	return &team{p, server, link[1], teamtest.NewMember(p.t, link[1], link[2])}
}
