package odata

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"weir/internal/fault"
)

// The properties by which ODP says what a record is.
const (
	modeProperty = "ODQ_CHANGEMODE"
	signProperty = "ODQ_ENTITYCNTR"
)

// queue names the set and functions that go with a set of ODP. Each may be missing.
type queue struct {
	links, subscribed, terminate string
}

// findQueues gives the sets of ODP their queues, and returns all sets but those that list tokens.
func findQueues(all []*set, container *edmContainer) (sets []*set) {
	var queued []*set
	var links, subscribed, terminate []string
	for _, s := range all {
		if name := s.declared.Name; strings.HasPrefix(name, "DeltaLinksOf") || s.has("DeltaToken") && s.has("IsInitialLoad") {
			links = append(links, name)
		} else {
			sets = append(sets, s)
		}
	}
	for _, s := range sets {
		if name := s.declared.Name; s.has(modeProperty) || provider(name) != name && !s.v4 || slices.Contains(links, "DeltaLinksOf"+name) {
			s.queue, queued = &queue{}, append(queued, s)
		}
	}
	if len(queued) == 0 {
		return sets
	}
	terminates := regexp.MustCompile(`^(Term|T[a-z]*Del)`)
	for _, f := range container.Functions {
		switch {
		case len(f.Parameters) > 0 || cmp.Or(f.Method, http.MethodGet) != http.MethodGet:
		case strings.HasPrefix(f.Name, "Sub"):
			subscribed = append(subscribed, f.Name)
		case terminates.MatchString(f.Name):
			terminate = append(terminate, f.Name)
		}
	}
	for _, s := range queued {
		*s.queue = queue{relatedName(s, queued, links, "Of"), relatedName(s, queued, subscribed, "To"), relatedName(s, queued, terminate, "For")}
		if s.tracking == "" && (s.queue.links != "" || s.has(modeProperty)) {
			s.tracking = "true"
		}
	}
	return sets
}

// provider returns the name of what a set of ODP extracts, and any other name as it is.
func provider(set string) string {
	for _, prefix := range []string{"EntityOf", "FactsOf", "AttrOf", "TextsOf"} {
		if name, found := strings.CutPrefix(set, prefix); found {
			return name
		}
	}
	return set
}

// relatedName returns the name that consists of a word followed by the set's name. SAP may have
// shortened it at either end. Such a shortened name must not fit another set too.
func relatedName(s *set, queued []*set, names []string, word string) string {
	if len(queued) == 1 && len(names) == 1 {
		return names[0]
	}
	var near []string
	for _, name := range names {
		_, rest, _ := strings.Cut(name, word)
		fits := func(s *set) bool {
			return strings.HasPrefix(s.declared.Name, rest) || strings.HasPrefix(provider(s.declared.Name), rest)
		}
		if rest == s.declared.Name {
			return name
		}
		if fits(s) && !slices.ContainsFunc(queued, func(other *set) bool { return other != s && fits(other) }) {
			near = append(near, name)
		}
	}
	if len(near) != 1 {
		return ""
	}
	return near[0]
}

// image is what a record of ODP shows.
type image int

const (
	after image = iota
	before
	deleted
	// additive holds what to add to a row's amounts.
	additive
)

func (r *rows) image() image {
	mode, _ := r.values[r.mode].Text(&r.scratch)
	if string(mode) == "D" {
		return deleted
	}
	updated := string(mode) == "U"
	text, _ := r.values[r.sign].Text(&r.scratch)
	if len(text) == 0 {
		return after
	}
	switch sign, ok := parseInteger[int64](text); {
	case sign < 0:
		return before
	case ok && sign == 0 && updated:
		return additive
	}
	return after
}

// deltaToken returns the token in a link, if it has one.
func deltaToken(link *url.URL) string {
	if link == nil {
		return ""
	}
	v2, _, _ := optionOf(link.RawQuery, "!deltatoken")
	v4, _, _ := optionOf(link.RawQuery, "$deltatoken")
	return strings.Trim(cmp.Or(v2, v4), "'")
}

// issuedTokens is the tokens that a queue lists, oldest first.
type issuedTokens []issuedToken

type issuedToken struct {
	token   string
	created int64
	initial bool
}

func (list issuedTokens) index(token string) int {
	return slices.IndexFunc(list, func(i issuedToken) bool { return i.token == token })
}

// lastLoad returns the token of the latest initial load, or "".
func (list issuedTokens) lastLoad() string {
	for _, i := range slices.Backward(list) {
		if i.initial {
			return i.token
		}
	}
	return ""
}

// issuedTokens returns nothing for a set that has no list of tokens, or refuses to show it.
func (c *client) issuedTokens(ctx context.Context, s *set) (list issuedTokens, err error) {
	if s.queue == nil || s.queue.links == "" {
		return nil, nil
	}
	rows, err := c.list(ctx, s.root, s.queue.links, "DeltaToken", "CreatedAt", "IsInitialLoad")
	if hasStatus(err, 400, 403, 404, 501) {
		return nil, nil
	}
	for _, row := range rows {
		created, _ := parseTimestamp([]byte(row[1]))
		list = append(list, issuedToken{row[0], created, row[2] == "true" || row[2] == "X"})
	}
	slices.SortFunc(list, func(a, b issuedToken) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(len(a.token), len(b.token)), strings.Compare(a.token, b.token))
	})
	return list, err
}

// call runs one of a queue's functions, and reports whether its result is false.
func (c *client) call(ctx context.Context, s *set, function string) (denied bool, err error) {
	response, err := c.get(ctx, below(s.root, escapeSegment(function), "$format=json"), http.Header{"Accept": {"application/json"}})
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	// The flag has another name and depth from one release to the next.
	result, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	return bytes.Contains(result, []byte("false")) && !bytes.Contains(result, []byte("true")), err
}

// unsubscribed reports whether the queue says that the user has no subscription.
func (c *client) unsubscribed(ctx context.Context, s *set) (bool, error) {
	if s.queue == nil || s.queue.subscribed == "" {
		return false, nil
	}
	denied, err := c.call(ctx, s, s.queue.subscribed)
	if ctx.Err() == nil && fault.KindOf(err) != fault.Transient {
		err = nil
	}
	return denied, err
}
