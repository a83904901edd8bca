package cli

import (
	"cmp"
	"os"

	"weir/internal/project"
)

// location says which project, environment or server a command is for.
type location struct {
	dir, env string
	types    project.ConnectionTypes
	// server is the URL of a remote one, which takes the place of the project.
	server string
	// command is the command's name without arguments, once they have been accepted.
	command string
}

func (l *location) folder() (project.Folder, error) { return project.Locate(l.dir, l.env, l.types) }

// remote returns the URL of the server that the command is for, or nothing.
// A command that makes a project has no use for one that the environment names.
func (l *location) remote() string {
	if l.command == "weir demo" {
		return ""
	}
	return cmp.Or(l.server, os.Getenv("WEIR_SERVER"))
}
