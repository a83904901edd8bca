package store

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const (
	// purgeEvery spaces out the purges of a table that is written all the time.
	purgeEvery = 10 * time.Second
	// fewImages is how many retired images are never worth an early purge, or a reader's full run.
	fewImages = 100_000
)

func anyReader(*Record) bool { return true }

func outsideReader(reader *Record) bool { return reader.Name.Outside() }

func (s duckStorage) hasWatermarks(t *Record) bool {
	_, has := s.oldestWatermark(t, anyReader)
	return has
}

// oldestRead is oldestWatermark, with the moments that have the table as further readers.
func (s duckStorage) oldestRead(t *Record, counts func(reader *Record) bool) (version int64, hasReaders bool) {
	version, hasReaders = s.oldestWatermark(t, counts)
	fixed, isFixed := s.tx.store.moments.oldestFixed(t, s.tx.moment)
	return min(version, max(fixed, t.Purged)), hasReaders || isFixed
}

// oldestWatermark returns the oldest version that a reader of the table has read up to, among those that count, and whether there are any.
func (s duckStorage) oldestWatermark(t *Record, counts func(reader *Record) bool) (version int64, hasReaders bool) {
	version = t.Version
	for reader := range s.tx.Records.readers {
		for _, w := range reader.Reads {
			// A reader that has just missed some changes needs those after its next, full run.
			if (w.Epoch == t.Epoch || reader.Name.Outside() && t.hadEpochOf(w)) && counts(reader) {
				version, hasReaders = min(version, max(w.Version, t.Purged)), true
			}
		}
	}
	return version, hasReaders
}

// purgeIfDue purges the images that are of no more use, if it is time to. A reader
// that is behind by twice the table loses them too: a full run serves it better.
// That is not so for one in another system, which may want each change.
func (s duckStorage) purgeIfDue(ctx context.Context, t duckTable) error {
	if t.Retired == 0 || t.Retired <= fewImages && !s.tx.mayDelete(ctx) {
		return nil
	}
	settings := s.tx.Settings(t.Name)
	if settings.History {
		return nil
	}
	keep, every := cmp.Or(settings.KeepDeleted, DefaultKeepDeleted), purgeEvery
	oldestRead, hasReaders := s.oldestRead(t.Record, anyReader)
	if !hasReaders && t.Purged == t.Version || hasReaders && oldestRead <= t.Purged {
		// Only deleted rows can go, which are not worth looking at much more often than they expire.
		every = max(every, keep/100)
	}
	tooMany := 2*t.Rows + fewImages
	if t.Retired > tooMany {
		unread, err := s.tx.Int(ctx, fmt.Sprintf("select count(*) from %s where _weir_retired > %d", t.withoutFillers(t.retired()), oldestRead))
		if err != nil {
			return err
		}
		if unread > tooMany {
			oldestRead, _ = s.oldestRead(t.Record, outsideReader)
		}
	} else if time.Since(time.UnixMicro(t.LastPurge)) < every {
		return nil
	}
	return s.purge(ctx, t, oldestRead, keep)
}

func (s duckStorage) purgeDeleted(ctx context.Context, r *Record, age time.Duration) (int64, error) {
	t := duckTable{r}
	count := "select count(*) from (" + t.delta() + ") where Change_Type = 'D'"
	if len(t.Key) == 0 {
		count = "select 0"
	}
	before, err := s.tx.Int(ctx, count)
	if err != nil {
		return 0, err
	}
	oldestRead, _ := s.oldestRead(r, anyReader)
	if s.tx.Settings(t.Name).History {
		old := fmt.Sprintf("%s where _weir_deleted and _weir_retired <= %d", t.retired(), min(oldestRead, time.Now().Add(-age).UnixMicro()))
		err = s.tx.Script(ctx, fmt.Sprintf("insert into %s select * replace (false as _weir_deleted) from %[2]s; delete from %[2]s", t.retired(), old))
	} else {
		err = s.purge(ctx, t, oldestRead, age)
	}
	if err != nil {
		return 0, err
	}
	after, err := s.tx.Int(ctx, count)
	return before - after, err
}

// purge deletes the images that were retired up to a version, except those of keys that were deleted within keepDeleted.
func (s duckStorage) purge(ctx context.Context, t duckTable, oldestRead int64, keepDeleted time.Duration) error {
	now := time.Now()
	if len(t.Key) == 0 {
		keepDeleted = 0
	}
	n, err := s.tx.Exec(ctx, fmt.Sprintf("delete from %s where _weir_retired <= %d and (not _weir_deleted or _weir_retired <= %d)",
		t.retired(), oldestRead, now.Add(-keepDeleted).UnixMicro()))
	t = duckTable{s.tx.Records.Edit(t)}
	if err == nil && n > 0 && t.HasFillers {
		var left int64
		left, err = s.tx.Int(ctx, "select count(*) from "+t.withoutFillers(t.retired()))
		n = t.Retired - left
	}
	t.LastPurge = now.UnixMicro()
	s.tx.deletions.add(t.retired(), n, t.Retired)
	if n > 0 {
		t.Retired, t.Purged = t.Retired-n, max(t.Purged, oldestRead)
	}
	return err
}
