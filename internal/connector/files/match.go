package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"weir/internal/connector"
	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/project"
)

// listingCache lists each folder once, for all objects.
type listingCache struct {
	folder *storage.Folder
	mu     sync.Mutex
	lists  map[scope][]listing
}

type scope struct {
	folder string
	deep   bool
}

type listing struct {
	at      time.Time
	entries []storage.Entry
}

func (s *source) newListingCache() *listingCache {
	return &listingCache{folder: s.folder, lists: map[scope][]listing{}}
}

// list returns a listing that was made no earlier than the given time, and waits for that time if it has to.
func (v *listingCache) list(ctx context.Context, of scope, since time.Time) (listing, error) {
	if err := connector.Sleep(ctx, time.Until(since)); err != nil {
		return listing{}, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if i := slices.IndexFunc(v.lists[of], func(l listing) bool { return !l.at.Before(since) }); i >= 0 {
		return v.lists[of][i], nil
	}
	l := listing{at: time.Now()}
	var err error
	if l.entries, err = v.folder.List(ctx, of.folder, of.deep); err == nil {
		l.entries = slices.DeleteFunc(l.entries, private)
		v.lists[of] = append(v.lists[of], l)
	}
	return l, err
}

// private reports whether a file may hold a project's secrets or data. A connection to the project's own folder can reach such files.
func private(e storage.Entry) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(e.Name), "/"), func(part string) bool {
		return part == ".env" || strings.HasPrefix(part, ".env.") || slices.Contains([]string{".weir", ".git", ".yaml", ".yml"}, path.Ext(part))
	})
}

func (l listing) find(name string) (storage.Entry, bool) {
	i, found := slices.BinarySearchFunc(l.entries, name, func(e storage.Entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return storage.Entry{}, false
	}
	return l.entries[i], true
}

// clean writes the top folder as "".
func clean(name string) string {
	name = path.Clean(name)
	if name == "." {
		return ""
	}
	return name
}

var unfinished = []string{".part", ".partial", ".filepart", ".tmp", ".crdownload", ".crc"}

// hidden reports whether a name is of the kind that programs give to their internal or unfinished files.
func hidden(name string) bool {
	return strings.IndexAny(name, "._~") == 0 || slices.Contains(unfinished, strings.ToLower(path.Ext(name)))
}

// match returns the object's files in order, and the scope in which they were listed.
func (o *object) match(ctx context.Context, v *listingCache) ([]storage.Entry, scope, error) {
	name := clean(path.Join(o.ref.Container, o.ref.Name))
	if err := storage.CheckName(name); err != nil && name != "" {
		return nil, scope{}, err
	}
	fixed, _, _ := strings.Cut(name, "*")
	folder, _ := path.Split(fixed)
	pattern := strings.Split(name[len(folder):], "/")
	within := scope{clean(folder), len(pattern) > 1 || pattern[0] == "**"}
	l, err := v.list(ctx, within, time.Time{})
	switch entry, found := l.find(name); {
	case err != nil || found && !entry.IsFolder:
		return []storage.Entry{entry}, within, err
	case found || name == "":
		within, pattern = scope{name, true}, []string{"**"}
		if l, err = v.list(ctx, within, time.Time{}); err != nil {
			return nil, within, err
		}
	case fixed == name && formatOf(name) == "":
		entries := o.choose(l.entries, within.folder, []string{pattern[0] + ".*"})
		if len(entries) > 1 {
			return nil, within, fault.New("%s may be %s or %s", name, entries[0].Name, entries[1].Name).Fix("write it with its extension")
		}
		return entries, within, nil
	}
	entries := o.choose(l.entries, within.folder, pattern)
	return entries, within, o.checkNotDelta(ctx, v, within, entries)
}

// choose returns the files that fit. Where the pattern leaves their extension open, they must be of a known format.
func (o *object) choose(entries []storage.Entry, folder string, pattern []string) []storage.Entry {
	open := strings.HasSuffix(pattern[len(pattern)-1], "*") && o.input.Format == ""
	var chosen, unknownFormat []storage.Entry
	for _, entry := range entries {
		name := strings.TrimPrefix(entry.Name[len(folder):], "/")
		parts := strings.Split(name, "/")
		switch {
		case entry.IsFolder || !fits(pattern, parts):
		case slices.ContainsFunc(o.input.Except, func(p string) bool { return project.Match(p, name) || project.Match(p, path.Base(name)) }):
		case open && formatOf(name) == "", open && extensionOf(name) == ".txt":
			unknownFormat = append(unknownFormat, entry)
		default:
			chosen = append(chosen, entry)
		}
	}
	if len(chosen) == 0 {
		chosen, unknownFormat = unknownFormat, nil
	}
	if len(unknownFormat) > 0 && !o.interpreted {
		o.note("the extension rules out %s, such as %s; set format: to read every file", render.Count(len(unknownFormat), "file"), unknownFormat[0].Name)
	}
	slices.SortStableFunc(chosen, func(a, b storage.Entry) int { return compareNames(a.Name, b.Name) })
	return chosen
}

// fits matches a path against a pattern, one segment at a time. ** stands for any number of
// folders. A hidden name matches only a segment that starts with its first character.
func fits(pattern, parts []string) bool {
	reached := make([]bool, len(parts)+1)
	reached[0] = true
	for _, wanted := range pattern {
		next := make([]bool, len(reached))
		for i, part := range parts {
			shown := !hidden(part) || hidden(wanted)
			if wanted == "**" {
				next[i] = next[i] || reached[i]
				next[i+1] = next[i] && shown
			} else {
				next[i+1] = reached[i] && shown && project.Match(wanted, part)
			}
		}
		reached = next
	}
	return reached[len(parts)]
}

// compareNames orders digits by their value, so that part 9 comes before part 10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	for a != "" && b != "" {
		restA, restB := strings.TrimLeft(a, digits), strings.TrimLeft(b, digits)
		x, y := strings.TrimLeft(a[:len(a)-len(restA)], "0"), strings.TrimLeft(b[:len(b)-len(restB)], "0")
		if restA == a || restB == b {
			x, y, restA, restB = a[:1], b[:1], a[1:], b[1:]
		}
		if order := cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)); order != 0 {
			return order
		}
		a, b = restA, restB
	}
	return cmp.Compare(len(a), len(b))
}

func (o *object) noFiles() error {
	return fault.New("%w %s", connector.ErrNoFile, o.folder.Address(clean(path.Join(o.ref.Container, o.ref.Name)))).Fix("correct the name, or put the file there")
}
