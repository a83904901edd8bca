package odata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

// deltaState is the point from which a table's changes are read next. As JSON it is the token that weir saves.
type deltaState struct {
	// Of identifies the set, server, client and user. For any other, the token would mean something else.
	Of string `json:"of"`
	// Link is the delta link's path and query, if the service gave one.
	Link string `json:"link,omitempty"`
	// Token is ODP's, and Load that of the initial load with which the subscription began.
	Token string `json:"token,omitempty"`
	Load  string `json:"load,omitempty"`
}

func (b deltaState) String() string {
	text, _ := json.Marshal(b) // It has only strings.
	return string(text)
}

func (c *client) newDeltaState(s *set) deltaState {
	of := fmt.Sprintf("%q", []string{strings.ToLower(s.root.Hostname()), s.address().Path, c.options.Get("sap-client"), strings.ToLower(c.signIn.user)})
	return deltaState{Of: fmt.Sprintf("%.8x", sha256.Sum256([]byte(of)))}
}

func (c *client) parseDeltaState(s *set, token string) (b deltaState, err error) {
	if json.Unmarshal([]byte(token), &b) != nil || b.Of != c.newDeltaState(s).Of {
		return b, connector.Gap("its delta token is from another service, client or user")
	}
	return b, nil
}

// follow moves the state to a delta link. It leaves out the connection's own options, which may be secrets.
func (b *deltaState) follow(link *url.URL, own url.Values) {
	kept := *link
	for name := range own {
		_, kept.RawQuery, _ = optionOf(kept.RawQuery, name)
	}
	b.Link, b.Token = kept.RequestURI(), deltaToken(link)
}

func (b deltaState) address(s *set) (*url.URL, error) {
	switch {
	case b.Link != "":
		return resolve(s.root, s.root, b.Link)
	case s.queue != nil && s.queue.links != "":
		return below(s.root, escapeSegment(s.queue.links+"("+ident.Literal(b.Token)+")")+"/ChangesAfter", "$format=json"), nil
	}
	return s.address(option("!deltatoken", ident.Literal(b.Token))), nil
}

// Subscribe sends no $filter, because a service need not report a row that stops matching it.
func (s *source) Subscribe(ctx context.Context, table connector.Table, emit connector.Emit) (string, error) {
	r := s.newRows(table, true)
	earlier, err := s.issuedTokens(ctx, r.set)
	if err != nil {
		return "", err
	}
	last, _, err := r.load(ctx, emit, [][]string{{r.selection()}, {}})
	if err != nil {
		return "", err
	}
	list, err := s.issuedTokens(ctx, r.set)
	if err != nil {
		return "", err
	}
	b := s.newDeltaState(r.set)
	if last.delta != nil {
		b.follow(last.delta, s.options)
	}
	b.Token, b.Load = cmp.Or(b.Token, deltaToken(r.hint)), list.lastLoad()
	switch own := list.index(b.Token); {
	case own >= 0 && list[own].initial:
		b.Load = b.Token // Another's load may have followed already.
	case b.Link == "" && b.Load != "" && (r.tracked || earlier.index(b.Load) < 0):
		b.Token = b.Load
	case b.Link == "" && b.Token == "":
		return "", fault.New("%s gave no delta link, so it does not track changes", table.Ref).Fix("set delta.method to cursor or compare")
	}
	return b.String(), nil
}

// replaced reports whether a later initial load has ended this subscription.
func (b deltaState) replaced(list issuedTokens) bool {
	load := list.lastLoad()
	return load != "" && load != b.Load && list.index(b.Token) < list.index(load)
}

// Unsubscribe does something only for ODP. It leaves alone a subscription that someone else has made since.
func (s *source) Unsubscribe(ctx context.Context, ref connector.Ref, token string) error {
	service, err := s.service(ctx, ref.Container, false)
	if hasStatus(err, 404) {
		return nil
	} else if err != nil {
		return err
	}
	set := service.sets[ref.Name]
	if set == nil || set.queue == nil || set.queue.terminate == "" {
		return nil
	}
	list, err := s.issuedTokens(ctx, set)
	if b, foreign := s.parseDeltaState(set, token); err != nil || foreign != nil || b.replaced(list) {
		return err
	}
	if gone, err := s.unsubscribed(ctx, set); gone || err != nil {
		return err
	}
	if _, err = s.call(ctx, set, set.queue.terminate); hasStatus(err, 204) {
		return nil
	}
	return err
}
