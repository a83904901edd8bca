package project

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"weir/internal/fault"
)

// DeclaredSettings is the settings as typed, ${VAR} and all.
type DeclaredSettings struct {
	At Pos `json:"-"`
	// The time zone of SQL and of schedules, such as Europe/Madrid. The default is UTC.
	TimeZone string `json:"time_zone,omitempty"`
	// The most memory that the warehouse takes, such as 2GB.
	MemoryLimit string `json:"memory_limit,omitempty"`
	// The most transfer threads of all replication flows together. The default is 80.
	MaxThreads string `json:"max_threads,omitempty"`
	// The secret under which columns are masked.
	MaskKey string `json:"mask_key,omitempty"`
	// How long runs and their logs are kept. The default is 90d.
	KeepRuns string `json:"keep_runs,omitempty"`
	// The Python that runs scripts, such as .venv/bin/python. The default is python3 on PATH.
	Python string `json:"python,omitempty"`
}

// Settings is the values of the settings, but for the secret one: see Project.MaskKey.
type Settings struct {
	TimeZone *time.Location
	// MemoryLimit is in bytes, or 0 where the files set none.
	MemoryLimit int64
	MaxThreads  int
	KeepRuns    time.Duration
	// Python is a name to find on PATH, or a path from the project's folder.
	Python string
}

const (
	defaultMaxThreads = 80
	defaultKeepRuns   = 90 * day
	minMemoryLimit    = 16 << 20
)

// Settings fills in the variables of the settings, as they are now.
func (p *Project) Settings() (Settings, error) {
	s := Settings{TimeZone: time.UTC, MaxThreads: defaultMaxThreads, KeepRuns: defaultKeepRuns, Python: "python3"}
	vars := &variables{folder: p.Folder, at: p.Declared.At, of: "a setting"}
	for _, one := range p.Declared.readers(&s) {
		if text := vars.expand(*one.text); text != "" {
			vars.problems = append(vars.problems, p.Declared.At.fault(one.read(text)))
		}
	}
	return s, errors.Join(vars.problems...)
}

// MaskKey returns the secret under which columns are masked.
func (p *Project) MaskKey() (string, error) {
	declared, err := p.secrets.maskKey(p.Declared.MaskKey)
	vars := &variables{folder: p.Folder, at: p.Declared.At, of: "mask_key"}
	key := vars.expand(declared)
	if err = cmp.Or(err, errors.Join(vars.problems...)); err == nil && key == "" {
		err = fault.Invalidf("settings.mask_key is empty").Fix("give it a long random text")
	}
	return key, err
}

// CheckVariables reports each ${VAR} that is not set, or whose value is wrong.
func (p *Project) CheckVariables() error {
	_, err := p.Settings()
	problems := []error{err}
	if p.Declared.MaskKey != "" {
		_, err := p.MaskKey()
		problems = append(problems, err)
	}
	for _, c := range p.Connections {
		_, err := p.Endpoint(c.Name)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// reader turns the text of one setting into its value.
type reader struct {
	text *string
	read func(string) error
}

func (d *DeclaredSettings) readers(s *Settings) []reader {
	return []reader{
		{&d.TimeZone, func(text string) (err error) {
			s.TimeZone, err = loadZone(text)
			return err
		}},
		{&d.MemoryLimit, func(text string) error {
			size, err := humanize.ParseBytes(text)
			if err != nil || size < minMemoryLimit || size > math.MaxInt64 || strings.Contains(text, ",") {
				return fault.Invalidf("memory_limit can't be %q", text).Fix("write a size of at least 16MiB, like 512MB or 1.5GB")
			}
			s.MemoryLimit = int64(size)
			return nil
		}},
		{&d.MaxThreads, func(text string) (err error) {
			s.MaxThreads, err = parseNumber(text, &key{name: "max_threads", least: 1, most: 10000})
			return err
		}},
		{&d.Python, func(text string) error {
			s.Python = text
			return nil
		}},
		{&d.KeepRuns, func(text string) error {
			keep, err := ParseDuration(text)
			s.KeepRuns = keep.Std()
			return fault.At("keep_runs", err)
		}},
	}
}

func (l *loader) declaredSettings(n *node) DeclaredSettings {
	var d DeclaredSettings
	if n != nil {
		l.structure(n, reflect.ValueOf(&d).Elem(), &key{name: "settings"})
	}
	for _, one := range d.readers(new(Settings)) {
		l.checkValue(one.text, one.read)
	}
	return d
}
