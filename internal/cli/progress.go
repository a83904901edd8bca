package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"

	"weir/internal/api"
)

// progress shows work under way on stderr: its log, and on a terminal a bar
// for each run and for each table that is being loaded.
type progress struct {
	out *printer
	// done is closed by close.
	done chan struct{}

	mu sync.Mutex
	// terminal is nil while there is no bar.
	terminal *mpb.Progress
	bars     map[int64]map[string]*bar
}

func newProgress(ctx context.Context, out *printer) *progress {
	p := &progress{out: out, done: make(chan struct{}), bars: map[int64]map[string]*bar{}}
	go func() {
		select {
		case <-api.Drain(ctx):
			_ = p.show(api.Progress{Notice: stopping}) // it never fails
		case <-p.done:
		}
	}()
	return p
}

const stopping = "stopping; a second Ctrl-C does not wait for the batch in hand"

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (p *progress) show(news api.Progress) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	out := p.out.stderr
	if p.terminal != nil {
		out = p.terminal
	}
	switch {
	case news.Run != nil:
		if news.Run.Ended() && news.Run.Parent != nil {
			fmt.Fprintln(out, headline(news.Run))
		}
		p.draw(news.Run)
	case news.Line != nil:
		if news.Line.Level == api.Error {
			p.out.shown[news.Line.Message] = true
		}
		fmt.Fprintln(out, logText(*news.Line))
	default:
		fmt.Fprintln(out, printable(news.Notice))
	}
	return nil
}

// logText is a line of a log without its time.
func logText(line api.LogLine) string {
	text := line.Name + ": " + line.Message
	if line.Level != api.Info {
		text = string(line.Level) + ": " + text
	}
	return printable(text)
}

// maxTableBars is the most tables of one run that have a bar at once.
const maxTableBars = 8

func (p *progress) draw(run *api.Run) {
	if p.terminal == nil {
		if !isTerminal(p.out.stderr) || run.Ended() {
			return
		}
		p.terminal = mpb.New(mpb.WithOutput(p.out.stderr), mpb.WithWidth(24), mpb.WithRefreshRate(100*time.Millisecond))
	}
	old, bars := p.bars[run.ID], map[string]*bar{}
	keep := func(key, label string, g gauge) {
		bars[key] = old[key]
		if bars[key] == nil {
			bars[key] = p.add(run.ID, label, key != "")
		}
		delete(old, key)
		bars[key].set(g)
	}
	if !run.Ended() {
		keep("", run.Name, gaugeOf(run))
		for i, object := range run.Objects {
			if object.Status == api.Running && object.Load == api.InitialLoad && object.Rows.Read > 0 && len(bars) <= maxTableBars {
				keep(strconv.Itoa(i), "  "+object.Target, gauge{done: object.Rows.Read, total: object.ExpectedRows, rows: object.Rows.Read})
			}
		}
	}
	for _, gone := range old {
		gone.Abort(true)
	}
	p.bars[run.ID] = bars
	if run.Ended() {
		delete(p.bars, run.ID)
	}
	// The terminal prints lines only along with bars.
	if len(p.bars) == 0 {
		p.clear()
	}
}

func (p *progress) close() {
	close(p.done)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
}

func (p *progress) clear() {
	if p.terminal == nil {
		return
	}
	for _, bars := range p.bars {
		for _, b := range bars {
			b.Abort(true)
		}
	}
	p.terminal.Wait()
	p.terminal = nil
}
