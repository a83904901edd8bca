package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
)

// timing is what processes took. CPU and peak leave out the server's share.
type timing struct {
	wall, cpu time.Duration
	peak      int64
}

// timed runs the steps one after another, and the commands of each side by side.
func timed(steps ...[]*exec.Cmd) (t timing, err error) {
	var mu sync.Mutex
	began := time.Now()
	for _, step := range steps {
		var group errgroup.Group
		for _, cmd := range step {
			group.Go(func() error {
				if _, err := output(cmd); err != nil {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				t.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
					t.peak = max(t.peak, usage.Maxrss<<10)
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return t, err
		}
	}
	t.wall = time.Since(began)
	return t, nil
}

func step(commands ...*exec.Cmd) []*exec.Cmd { return commands }

// contender is one way of doing a benchmark's job.
type contender struct {
	name string
	// run prepares, does the job under timed, and checks the result.
	run func() (timing, error)
}

// race has the contenders take turns, prints their medians, and returns those in order.
func (b *bench) race(contenders ...contender) ([]timing, error) {
	timings := make([][]timing, len(contenders))
	for range b.runs {
		for i, c := range contenders {
			t, err := c.run()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			timings[i] = append(timings[i], t)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\tmedian of %d\trange\tCPU\tpeak memory\n", b.runs)
	medians := make([]timing, len(contenders))
	for i, all := range timings {
		slices.SortFunc(all, func(a, b timing) int { return cmp.Compare(a.wall, b.wall) })
		medians[i] = all[len(all)/2]
		fmt.Fprintf(table, "%s\t%.3f s\t%.3f to %.3f\t%.2f s\t%d MB\n", contenders[i].name,
			medians[i].wall.Seconds(), all[0].wall.Seconds(), all[len(all)-1].wall.Seconds(), medians[i].cpu.Seconds(), medians[i].peak>>20)
	}
	return medians, table.Flush()
}

func ratio(a, b timing) float64 { return a.wall.Seconds() / b.wall.Seconds() }

// atMost prints a figure beside its aim.
func atMost(what string, figure, aim float64) { verdict(what, figure, "at most", aim, figure <= aim) }

// atLeast prints a figure beside its aim.
func atLeast(what string, figure, aim float64) { verdict(what, figure, "at least", aim, figure >= aim) }

func verdict(what string, figure float64, bound string, aim float64, met bool) {
	fmt.Printf("%s: %.2f (aim: %s %g, %s)\n", what, figure, bound, aim, map[bool]string{true: "met", false: "MISSED"}[met])
}
