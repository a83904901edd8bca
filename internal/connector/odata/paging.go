package odata

import (
	"context"
	"errors"
	"hash/maphash"
	"net/url"
	"slices"
	"strconv"

	"weir/internal/data/jsonscan"
	"weir/internal/data/render"
	"weir/internal/fault"
)

const (
	// windowRows is how many keys are at least remembered.
	windowRows = 1 << 15
	// maxEmptyRetries limits the consecutive overlapping requests that bring no new row.
	maxEmptyRetries = 20
)

// errMoved ends a page that does not overlap the one before.
var errMoved = errors.New("the rows have moved")

// pager reads all pages of a collection.
//
// Where a service pages by offset, a row deleted between two requests makes it
// skip another, and an inserted one repeat another. So a pager that knows the
// key begins each such page among rows that it has seen, and drops those.
type pager struct {
	*feed
	// key has the slots that identify an entity. If it is empty, links are followed as given and no row is dropped.
	key []int
	// queued is set for a set of ODP.
	queued bool

	seen window
	// pages and delivered count what was read, and total is the first page's count.
	pages, delivered, total int64
	tracked                 bool
	// hint is the last link that held a delta token.
	hint    *url.URL
	visited map[uint64]bool
}

// pageStart is where a page begins.
type pageStart struct {
	address *url.URL
	// given is the link as the service gave it, if address starts at an earlier offset.
	given *url.URL
	// option carries the offset, which is -1 if unknown.
	option string
	offset int64
}

func (at pageStart) back(rows int64) pageStart {
	at.offset = max(0, at.offset-rows)
	at.address = withOption(at.address, at.option, strconv.FormatInt(at.offset, 10))
	return at
}

// all calls each for every entity, and returns the last page.
func (p *pager) all(ctx context.Context, first *url.URL, each func() error) (page, error) {
	p.visited, p.seen.seed = map[uint64]bool{}, maphash.MakeSeed()
	var size int64
	for at, emptyRetries := (pageStart{address: first}), 0; ; emptyRetries++ {
		had := p.delivered
		last, err := p.read(ctx, at, each)
		if p.delivered > had {
			emptyRetries = 0
		}
		switch {
		case at.given != nil && emptyRetries > maxEmptyRetries:
			return last, fault.Transientf("the rows of %s on %s move too fast to be read in pages, or have no fixed order", first.Path, first.Host)
		case errors.Is(err, errMoved):
			at = at.back(size)
			continue
		case at.given != nil && hasStatus(err, 400, 404, 410):
			at = pageStart{address: at.given, offset: -1} // Its token only looked like an offset.
			continue
		case err != nil:
			return last, err
		}
		p.pages++
		if p.pages == 1 {
			p.total, p.tracked = last.count, last.tracked
		}
		size = max(size, last.rows)
		if at, err = p.after(at, &last, first); err != nil || at.address == nil {
			return last, err
		}
	}
}

func (p *pager) read(ctx context.Context, at pageStart, each func() error) (page, error) {
	overlaps := at.given == nil || at.offset == 0
	last, err := p.page(ctx, at.address, func() error {
		if len(p.key) > 0 && p.seen.repeats(p.values, p.key, p.pages) {
			overlaps = true
			return nil
		}
		if !overlaps {
			p.seen.undo()
			return errMoved
		}
		p.delivered++
		return each()
	})
	if err == nil && !overlaps {
		err = errMoved
	}
	return last, err
}

// after returns where the next page begins, or nothing after the last page.
func (p *pager) after(at pageStart, last *page, first *url.URL) (pageStart, error) {
	end := at.offset + last.rows
	if last.next != nil && deltaToken(last.next) != "" && last.delta == nil {
		// ODP may give the delta link as the next one.
		p.hint = last.next
		if offsetOption(last.next) == "" && p.queued && onlyToken(last.next, at.address) {
			last.next, last.delta = nil, last.next
		}
	}
	if last.next == nil && at.offset >= 0 && end < last.count && last.rows > 1 && len(p.key) > 0 {
		// The service cuts its answers short, and leaves the paging to the client.
		last.next = withOption(first, "$skip", strconv.FormatInt(end, 10))
	}
	if last.next == nil {
		if last.count == p.total && p.delivered < p.total {
			return pageStart{}, fault.Transientf("%s counts %s in %s, but its pages hold %s", first.Host, render.Count(p.total, "row"), first.Path, render.Count(p.delivered, "different one")).
				Fix("if this lasts, the service pages in no fixed order, or its key is not unique")
		}
		return pageStart{}, nil
	}
	next := pageStart{address: last.next, option: offsetOption(last.next), offset: -1}
	offset, _, _ := optionOf(last.next.RawQuery, next.option)
	if _, _, limited := optionOf(last.next.RawQuery, "$top"); at.offset >= 0 && offset == strconv.FormatInt(end, 10) && last.rows > 1 && len(p.key) > 0 && !limited {
		next.given, next.offset = last.next, end
		return next.back(min(1+last.rows/100, 1000)), nil
	}
	link := maphash.String(p.seen.seed, last.next.String())
	if p.visited[link] {
		return pageStart{}, fault.New("the pages of %s on %s lead in a circle", first.Path, first.Host)
	}
	p.visited[link] = true
	return next, nil
}

// onlyToken reports whether a link adds only a token to the request's options. Any other new option might name a page.
func onlyToken(link, request *url.URL) bool {
	for name := range link.Query() {
		if !request.Query().Has(name) && !slices.Contains([]string{"!deltatoken", "$deltatoken", "$format", "sap-client", "sap-language"}, name) {
			return false
		}
	}
	return true
}

// offsetOption returns the name of the option by which a link says where its page begins, if it has one.
func offsetOption(link *url.URL) string {
	for _, name := range []string{"$skiptoken", "$skip", "!skiptoken"} {
		if _, _, found := optionOf(link.RawQuery, name); found {
			return name
		}
	}
	return ""
}

// window remembers on which page the latest keys were seen, by 128 bits of hash.
type window struct {
	seed         maphash.Seed
	newer, older map[[2]uint64]int64
	last         [2]uint64
	scratch      []byte
}

// repeats reports whether a key was on an earlier page. Two rows of one page are two rows, whatever their keys.
func (w *window) repeats(values []jsonscan.Value, key []int, page int64) bool {
	w.scratch = w.scratch[:0]
	for _, slot := range key {
		w.scratch = append(append(w.scratch, values[slot].Raw...), 0)
	}
	w.last = [2]uint64{maphash.Bytes(w.seed, w.scratch), maphash.Bytes(w.seed, w.scratch[:len(w.scratch)-1])}
	on, seen := w.newer[w.last]
	if !seen {
		on, seen = w.older[w.last]
	}
	if seen {
		return on < page
	}
	if w.newer == nil || len(w.newer) >= windowRows {
		w.newer, w.older = w.older, w.newer
		if w.newer == nil {
			w.newer = map[[2]uint64]int64{}
		}
		clear(w.newer)
	}
	w.newer[w.last] = page
	return false
}

// undo forgets the last key, whose row was not delivered.
func (w *window) undo() { delete(w.newer, w.last) }
