package replicate

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"strconv"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
)

// settings are what can change while a flow runs. Their methods fill in the defaults.
type settings state.Settings

func (f Flow) settings(c state.Controls) settings {
	declared := settings{Threads: f.Threads}
	if f.Continuous() {
		declared.Interval = f.Delta.Interval.Std()
	}
	if c.Settings != nil && settings(c.Settings.Declared) == declared {
		return settings(c.Settings.Settings)
	}
	return declared
}

// readers is at least four, which keeps the cores busy while some wait for the source or the disk.
func (s settings) readers() int { return cmp.Or(s.Source, min(max(runtime.NumCPU(), 4), 8)) }

func (s settings) writers() int { return cmp.Or(s.Target, s.readers()) }

func (s settings) comparers() int { return cmp.Or(s.Delta, s.readers()) }

// Settings returns what Set has changed of a flow's definition, by the same keys.
func (r *Runner) Settings(ctx context.Context, f Flow) (map[string]string, error) {
	c, err := r.controls(ctx, f.Name)
	now, declared := f.settings(c).byKey(), f.settings(state.Controls{}).byKey()
	maps.DeleteFunc(now, func(key, value string) bool { return value == declared[key] })
	return now, err
}

func (s settings) byKey() map[string]string {
	return map[string]string{
		"threads.source": strconv.Itoa(s.Source), "threads.target": strconv.Itoa(s.Target), "threads.delta": strconv.Itoa(s.Delta),
		"delta.interval": project.Duration(s.Interval).String(),
	}
}

// Set changes a flow's run settings, by keys such as threads.source. A running flow takes them at once.
func (r *Runner) Set(ctx context.Context, f Flow, values map[string]string) error {
	_, err := r.editControls(ctx, f, func(c *state.Controls) error {
		s := f.settings(*c)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if err := s.set(f, key, values[key]); err != nil {
				return err
			}
		}
		c.Settings = &state.Overrides{Declared: state.Settings(f.settings(state.Controls{})), Settings: state.Settings(s)}
		return nil
	})
	if err != nil {
		return err
	}
	return r.running(f.Name).interrupt(ctx)
}

func (s *settings) set(f Flow, key, value string) (err error) {
	const maxThreads = 1000
	threads := map[string]*int{"threads.source": &s.Source, "threads.target": &s.Target, "threads.delta": &s.Delta}
	switch limit := threads[key]; {
	case limit != nil:
		if *limit, err = strconv.Atoi(value); err != nil || *limit < 1 || *limit > maxThreads {
			return fault.Invalidf("%s can't be %q", key, value).Fix("give a number from 1 to %d", maxThreads)
		}
		return nil
	case key != "delta.interval" && key != "interval":
		keys := append(slices.Sorted(maps.Keys(threads)), "delta.interval")
		return fault.Invalidf("there is no run setting %s", key).Fix("%s", ident.Suggest(key, keys, "there are threads.source, threads.target, threads.delta and delta.interval"))
	case !f.Continuous():
		return fault.Invalidf("%s has no delta.interval to change", f.Name.Name).Fix("give it one in the files")
	}
	interval, err := project.ParseDuration(value)
	s.Interval = interval.Std()
	return err
}
