package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"weir/internal/connector"
)

// fingerprint is the facts that a position and the rows in the log depend on for their meaning.
type fingerprint struct {
	Server string `json:"server"`
	Anchor anchor `json:"anchor"`
	// Columns has a digest of each column. The log has them by their places, without names.
	Columns  []uint32 `json:"columns"`
	Cascades uint32   `json:"cascades,omitempty"`
	Loose    bool     `json:"loose,omitempty"`
}

func fingerprintOf(table connector.Table, cascades []cascade, server string, current anchor) fingerprint {
	s := fingerprint{Server: server, Anchor: current, Loose: looseKey(table)}
	for _, a := range relationOf(table).attributes {
		s.Columns = append(s.Columns, digest(a.definition()))
	}
	s.Cascades = digest(list(cascades, cascade.definition))
	return s
}

func (a *attribute) definition() string {
	return fmt.Sprintln(a.name, a.ordinal, a.declared, a.collation, a.expression)
}

func digest(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

func (s fingerprint) String() string {
	text, _ := json.Marshal(s) // Strings and numbers always encode.
	return string(text)
}

// gapSince says why the log may not tell all that happened since an earlier fingerprint.
func (s fingerprint) gapSince(ctx context.Context, earlier string, anchors *anchors) (string, error) {
	var before fingerprint
	if json.Unmarshal([]byte(earlier), &before) != nil || before.Server != s.Server {
		return "it was loaded from another server", nil
	}
	switch holds, err := anchors.holds(ctx, before.Anchor); {
	case err != nil:
		return "", err
	case !holds:
		return "there is a gap in the binlog, which was reset or is another server's", nil
	case len(before.Columns) > len(s.Columns) || !slices.Equal(before.Columns, s.Columns[:len(before.Columns)]):
		return "its columns changed", nil
	case before.Cascades != s.Cascades:
		return "its foreign keys changed", nil
	case before.Loose != s.Loose:
		return "its unique indexes changed", nil
	}
	return "", nil
}

// fileStart is the anchors of a file's first events, and a digest of what SHOW BINLOG EVENTS lists for them.
// They distinguish the file from another with the same name, after a reset or on another server.
type fileStart struct {
	anchors []anchor
	shown   uint32
}

// anchors reads the start of each file once.
type anchors struct {
	source      *source
	serverState serverState
	files       map[uint64][]anchor
}

func newAnchors(s *source, found serverState) *anchors {
	return &anchors{s, found, map[uint64][]anchor{}}
}

func (a *anchors) current(ctx context.Context) (anchor, error) {
	all, err := a.of(ctx, fileOf(a.serverState.head))
	if err != nil {
		return anchor{}, err
	}
	return all[len(all)-1], nil
}

// holds reports whether the anchor's file is the same, as far as can be told. A purged one shows in Coverage.Since.
func (a *anchors) holds(ctx context.Context, one anchor) (bool, error) {
	if file := fileOf(one.End); file < a.serverState.oldest || file > fileOf(a.serverState.head) {
		return file < a.serverState.oldest, nil
	}
	all, err := a.of(ctx, fileOf(one.End))
	return slices.Contains(all, one), err
}

func (a *anchors) of(ctx context.Context, file uint64) ([]anchor, error) {
	if a.files[file] != nil {
		return a.files[file], nil
	}
	var now fileStart
	err := a.source.borrow(ctx, func(c *conn) error {
		// A running stream has the log checked every few seconds, and the server notes each reader in its error log.
		shown, err := c.rows(ctx, fmt.Sprintf("show binlog events in %s limit %d", stringLiteral(a.serverState.fileName(file)), anchoredEvents))
		if err != nil {
			return err
		}
		now.shown = digest(fmt.Sprint(shown))
		if known, ok := c.fileStarts.Load(file); ok && c.streams.Load() > 0 && known.(fileStart).shown == now.shown {
			now = known.(fileStart)
			return nil
		}
		now.anchors, err = c.anchorsFrom(ctx, a.serverState.logStatus, positionAt(file, firstOffset))
		return err
	})
	switch {
	case Refused(err, append(accessDenied, passwordRefused)...):
		return nil, a.source.binlogDenied(ctx)
	case unreadable(err), Refused(err, commandFailed), err == nil && len(now.anchors) == 0:
		now.anchors = append(now.anchors, anchor{End: positionAt(file, 0)})
	case err != nil:
		return nil, err
	}
	a.source.fileStarts.Store(file, now)
	a.files[file] = now.anchors
	return now.anchors, nil
}
