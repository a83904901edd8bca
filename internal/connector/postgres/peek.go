package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"

	"weir/internal/data/ident"
)

// A stream costs the server two system calls for each change, more than twice
// what decoding it does. So a backlog is read by one query instead, for as long
// as the temporary file in which the server gathers the answer stays modest.
const (
	smallestPeek = 1 << 20
	largestPeek  = 4 << 30
)

// worthPeeking takes into account that a peek begins at the slot's own position, even if the flow is far past that.
func (s *stream) worthPeeking() bool {
	if s.request.Until <= s.reached {
		return false
	}
	needed, read := s.request.Until-s.reached, s.request.Until-s.confirmed
	return needed >= smallestPeek && read <= min(2*needed, largestPeek)
}

// peek decodes all up to Until, or nothing if the server can only stream it.
func (s *stream) peek(ctx context.Context, slot, publication string) error {
	s.socket.paced.Store(true)
	defer s.socket.paced.Store(false)
	var failure error
	into := &copyRows{take: func(values [][]byte) bool {
		if len(values) != 1 {
			failure = errMalformed
		} else if len(values[0]) > 0 && s.reached < s.request.Until {
			failure = s.message(values[0])
		}
		return failure == nil
	}}
	_, err := s.CopyTo(ctx, into, fmt.Sprintf(
		"copy (select data from pg_logical_slot_peek_binary_changes(%s, '%s', null, 'proto_version', '1', 'messages', 'true', 'publication_names', %s)) to stdout (format binary)",
		ident.Literal(slot), pglogrepl.LSN(s.request.Until), ident.Literal(ident.Quote(publication))))
	// A peek also decodes the log that the flow is already past. There, the publication may have been missing, or a text unreadable.
	const diskFull, overLimit, denied = "53100", "53400", "42501"
	switch err = s.explain(ctx, err); {
	case failure != nil:
		return failure
	case !into.started && (hasCode(err, diskFull) || hasCode(err, overLimit) || hasCode(err, denied) || hasCode(err, undefinedObject) || untranslatable(err)):
		return nil
	case err != nil:
		return retryIfLost(err)
	}
	s.reached = max(s.reached, s.request.Until)
	return nil
}
