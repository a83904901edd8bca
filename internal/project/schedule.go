package project

import (
	"cmp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Schedules must not depend on what the machine has installed.

	"github.com/dustin/go-humanize/english"
	cron "github.com/netresearch/go-cron"

	"weir/internal/data/ident"
	"weir/internal/fault"
)

// Schedule is when something runs by itself. It has Cron or Every, or events, or both.
type Schedule struct {
	// Minute, hour, day of the month, month and day of the week.
	Cron string `json:"cron,omitempty" file:"short"`
	// The time from one start to the next.
	Every Duration `json:"every,omitempty"`
	// Tables or views whose changes start it. Changes in quick succession, or during a run, make one run.
	OnChange []ident.Name `json:"on_change,omitempty"`
	// Flows, procedures or chains. It starts when a run of any of them has completed.
	After []ident.Name `json:"after,omitempty"`
	// A name such as Europe/Madrid; without it, settings.time_zone.
	TimeZone string `json:"time_zone,omitempty"`
	// The first day or moment at which it may run, such as 2026-01-31 or 2026-01-31 08:00.
	Start string `json:"start,omitempty"`
	// The last day or moment at which it may run.
	End string `json:"end,omitempty"`
	// Whether runs missed while the server was down are made up for by one run.
	CatchUp CatchUp `json:"catch_up" enum:"once,none" default:"once"`
}

// HasTimes reports whether the clock starts it.
func (s *Schedule) HasTimes() bool { return s.Cron != "" || s.Every > 0 }

// HasEvents reports whether changes or other runs start it.
func (s *Schedule) HasEvents() bool { return len(s.OnChange)+len(s.After) > 0 }

// CatchUp is what becomes of runs that were missed.
type CatchUp string

// The values of CatchUp.
const (
	CatchUpOnce CatchUp = "once"
	CatchUpNone CatchUp = "none"
)

// minEvery is the shortest time between two starts.
const minEvery = Duration(time.Second)

// Timing is a Schedule in a form to compute with.
type Timing struct {
	// Cron, unless nil, matches times on the wall clock, which are given to it as UTC.
	Cron  *cron.SpecSchedule
	Every time.Duration
	Zone  *time.Location
	// Start and End are the first and last moment, or zero.
	Start, End time.Time
}

// Timing reads a schedule, in the project's time zone unless it has its own.
func (p *Project) Timing(s *Schedule) (Timing, error) {
	settings, err := p.Settings()
	if err != nil && s.TimeZone == "" {
		return Timing{}, err
	}
	t, _, err := s.timing(settings.TimeZone)
	return t, err
}

// timing also returns the field that an error is about.
func (s *Schedule) timing(zone *time.Location) (t Timing, field *string, err error) {
	t.Every, t.Zone = s.Every.Std(), zone
	if s.TimeZone != "" {
		if t.Zone, err = loadZone(s.TimeZone); err != nil {
			return t, &s.TimeZone, err
		}
	}
	if s.Cron != "" {
		if t.Cron, err = parseCron(s.Cron); err != nil {
			return t, &s.Cron, err
		}
	}
	if s.Start != "" {
		if t.Start, err = ParseTime(s.Start, t.Zone); err != nil {
			return t, &s.Start, err
		}
	}
	if s.End != "" {
		if t.End, err = ParseTime(s.End, t.Zone); err != nil {
			return t, &s.End, err
		}
		if len(s.End) == len(time.DateOnly) {
			t.End = t.End.AddDate(0, 0, 1).Add(-time.Nanosecond)
		}
		if t.End.Before(t.Start) {
			return t, &s.End, fault.Invalidf("the schedule ends before it starts")
		}
	}
	return t, nil, nil
}

func (l *loader) finishSchedule(s *Schedule, at Pos) {
	if l.given(&s.Every) && s.Every < minEvery {
		l.fail(l.places[&s.Every], fault.Invalidf("every is below the limit of %s", minEvery).Fix("for changes as they arrive, use freshness: 0s or delta: {interval: 0s}"))
		return
	}
	if l.oneOf(s, at, "the schedule", false, "cron", "every") == "" && !s.HasEvents() {
		l.fail(at, fault.Invalidf("the schedule has no cron, every, on_change or after").Fix("add one"))
	}
	if _, field, err := s.timing(time.UTC); err != nil {
		l.fail(cmp.Or(l.places[field], at), err)
	}
}

// checkEvents checks what the files can tell of a schedule's events. Lineage finds unknown tables, and cycles.
func (l *loader) checkEvents(s *Schedule) {
	for i, name := range s.OnChange {
		if object, runs := AsRunnable(l.project.Object(name)); runs && object.Kind() != KindView && object.Kind() != KindRemoteTable {
			l.fail(l.places[&s.OnChange[i]], fault.Invalidf("%s is a %s", name.Name, object.Kind()).Fix("name a table, or use after: to follow its runs"))
		} else if table, ok := object.(*RemoteTable); ok && table.Access == Live {
			l.fail(l.places[&s.OnChange[i]], fault.Invalidf("%s has no replica, so weir sees none of its changes", name.Name).Fix("give it access: real_time"))
		}
	}
	for i, name := range s.After {
		object, runs := AsRunnable(l.project.Object(name))
		_, kept := FreshnessOf(object)
		if !runs {
			l.notRunnable(l.places[&s.After[i]], name, l.project.Object(name))
		} else if flow := ReplicationOf(object); kept || flow != nil && flow.Continuous() {
			l.fail(l.places[&s.After[i]], fault.Invalidf("%s stays active, so its runs don't complete", name.Name).Fix("use on_change: with its tables"))
		}
	}
}

// ParseTime reads a day or a moment, which is in zone unless it has an offset.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.Invalidf("%q is not a day or a moment", text).Fix("write it like 2026-01-31, 2026-01-31 08:00 or 2026-01-31T08:00:00Z")
}

// commonZones are what a misspelled time zone is compared with, as Go has no list of them all.
const commonZones = `UTC Africa/Cairo Africa/Johannesburg Africa/Lagos America/Argentina/Buenos_Aires America/Bogota
	America/Chicago America/Denver America/Los_Angeles America/Mexico_City America/New_York America/Sao_Paulo America/Toronto
	Asia/Dubai Asia/Hong_Kong Asia/Jakarta Asia/Kolkata Asia/Seoul Asia/Shanghai Asia/Singapore Asia/Tokyo Australia/Sydney
	Europe/Amsterdam Europe/Berlin Europe/Brussels Europe/Copenhagen Europe/Dublin Europe/Istanbul Europe/Lisbon Europe/London
	Europe/Madrid Europe/Paris Europe/Prague Europe/Rome Europe/Stockholm Europe/Vienna Europe/Warsaw Europe/Zurich Pacific/Auckland`

var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fault.Invalidf("there is no time zone %s", name).
			Fix("%s", ident.Suggest(name, strings.Fields(commonZones), "write a name such as Europe/Madrid or UTC"))
	}
	zones.Store(name, zone)
	return zone, nil
}

// cronFields are the five fields, each with its values.
var cronFields = [][2]string{
	{"minute", "0-59"}, {"hour", "0-23"}, {"day of the month", "1-31 or L"}, {"month", "1-12 or JAN-DEC"}, {"day of the week", "0-7 or SUN-SAT"},
}

// parseCron reads the dialect of Vixie cron, in which a day matches either of
// its two fields unless one starts with *.
func parseCron(text string) (*cron.SpecSchedule, error) {
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
		cron.DowOrDom | cron.StepWildcard | cron.Extended).WithMaxSearchYears(30)
	fields := strings.Fields(text)
	named := len(fields) == 1 && strings.HasPrefix(text, "@")
	if len(fields) != len(cronFields) && !named {
		return nil, fault.Invalidf("cron %q has %s", text, english.Plural(len(fields), "field", "")).Fix("write five: minute, hour, day of the month, month and day of the week")
	}
	parsed, _ := parser.Parse("TZ=UTC " + strings.Join(fields, " "))
	if spec, ok := parsed.(*cron.SpecSchedule); ok {
		if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
			return nil, fault.Invalidf("cron %q never matches", text).Fix("name a day that the month has")
		}
		return spec, nil
	}
	for i, field := range fields {
		alone := []string{"*", "*", "*", "*", "*"}
		alone[i] = field
		if _, err := parser.Parse(strings.Join(alone, " ")); err != nil && !named {
			return nil, fault.Invalidf("the %s in cron %q can't be %s", cronFields[i][0], text, field).
				Fix("use %s, with * , - and a step / within that range", cronFields[i][1])
		}
	}
	return nil, fault.Invalidf("there is no cron %s", text).Fix("write five fields, or @hourly, @daily, @weekly, @monthly or @yearly")
}
