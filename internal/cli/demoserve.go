package cli

import (
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"weir/internal/cli/demo"
	"weir/internal/project"
)

// serve loads the demo, and serves it while its ERP keeps changing.
func (t *tour) serve(ctx context.Context, address string) error {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	if err := demo.AddLiveFlows(ctx, t.Dir); err != nil {
		return err
	}
	if err := t.runChains(ctx); err != nil {
		return err
	}
	t.say("The ERP now keeps changing, until Ctrl-C. In the web app, watch the table " + demo.LiveReport + " follow it.")
	working, rest := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer rest()
	workers.Go(func() {
		demo.KeepChangingERP(working, t.Dir, func(err error) { fmt.Fprintln(t.app.Stderr, "the demo can't change its ERP:", printable(err.Error())) })
	})
	s := newServing(t.app)
	s.network.Address = address
	if isTerminal(t.app.Stderr) {
		s.opened = t.openBrowser
	}
	return s.serve(ctx)
}

// openBrowser goes by way of a private file, as other users can read a command's arguments.
// If that fails, the link has been printed all the same.
func (t *tour) openBrowser(link string) {
	opener := "open"
	if runtime.GOOS != "darwin" {
		opener = "xdg-open"
		if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") == "" {
			return
		}
	}
	folder, err := project.Locate(t.Dir, t.app.env, t.app.Connectors.Types())
	page := filepath.Join(folder.DataDir, "open.html")
	if err != nil || os.WriteFile(page, fmt.Appendf(nil, `<meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link)), 0o600) != nil {
		return
	}
	go exec.Command(opener, page).Run() //nolint:errcheck,noctx // the browser outlives weir
}
