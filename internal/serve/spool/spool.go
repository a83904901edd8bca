// Package spool keeps what a client has not read yet, so that a query runs to its
// end at its own pace and lets go of its snapshot, its tables and its sources.
package spool

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"weir/internal/fault"
)

// ChunkBytes is about how large a chunk should be.
const ChunkBytes = 256 << 10

// How much may wait for clients: of one result, and of all.
const (
	maxMemory, maxTotalMemory = 8 << 20, 256 << 20
	maxDisk, maxTotalDisk     = 2 << 30, 8 << 30
)

// putTimeout is how long a query waits for room.
const putTimeout = 30 * time.Second

// ErrUnread says that there was no room for that long.
var ErrUnread = fault.New("the server's buffer for the result is full, and the client has read nothing for %s", putTimeout).Fix("read it sooner, or narrow the query")

// Budget is what all spools share.
type Budget struct{ memory, disk *semaphore.Weighted }

// NewBudget returns an empty one.
func NewBudget() Budget {
	return Budget{semaphore.NewWeighted(maxTotalMemory), semaphore.NewWeighted(maxTotalDisk)}
}

// Chunk is the bytes of whole rows. In the file it has no data, but an offset and a size.
type Chunk struct {
	Data []byte
	Rows int64

	at, size int64
	// charge is how much of the shared memory it has taken.
	charge int64
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// NewChunk returns an empty one, in memory that may have been recycled.
func NewChunk() Chunk { return Chunk{Data: (*buffers.Get().(*[]byte))[:0]} }

// Recycle gives up the chunk's memory.
func (c *Chunk) Recycle() {
	if data := c.Data; data != nil && cap(data) <= 4*ChunkBytes {
		buffers.Put(&data)
	}
	c.Data = nil
}

// Spool is a queue from one goroutine to another, in memory and beyond that in a temporary file.
type Spool struct {
	Budget
	// added and taken wake the other side.
	added, taken chan struct{}

	mu             sync.Mutex
	queue          []Chunk
	finished       bool
	file           *os.File
	inMemory, used int64
}

// New returns a spool that takes from a budget. Always Close it.
func New(r Budget) *Spool {
	return &Spool{Budget: r, added: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// Put takes over a chunk. It waits for the client only if there is no room at all, and then not for long.
func (s *Spool) Put(ctx context.Context, c Chunk) error {
	for !s.add(c) {
		select {
		case <-s.taken:
		case <-time.After(putTimeout):
			return ErrUnread
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	signal(s.added)
	return nil
}

func (s *Spool) add(c Chunk) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch size := int64(cap(c.Data)); {
	case len(s.queue) == 0:
	case s.inMemory+size <= maxMemory && s.memory.TryAcquire(size):
		c.charge, s.inMemory = size, s.inMemory+size
	case !s.spill(&c):
		return false
	}
	s.queue = append(s.queue, c)
	return true
}

// spill moves a chunk to the file, unless the limits or the disk have no room for it.
func (s *Spool) spill(c *Chunk) bool {
	size := int64(len(c.Data))
	if s.used+size > maxDisk || !s.disk.TryAcquire(size) {
		return false
	}
	var err error
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "weir-result-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.WriteAt(c.Data, s.used)
	}
	if err != nil {
		s.disk.Release(size)
		return false
	}
	c.Recycle()
	c.at, c.size, s.used = s.used, size, s.used+size
	return true
}

// Finish says that nothing more is put.
func (s *Spool) Finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	signal(s.added)
}

// Take returns the next chunk, or io.EOF. It calls idle, unless that is nil, once it has waited for a moment.
func (s *Spool) Take(ctx context.Context, idle func()) (Chunk, error) {
	for ctx.Err() == nil {
		if c, err := s.next(); c.Data != nil || err != nil {
			return c, err
		}
		select {
		case <-s.added:
		case <-time.After(50 * time.Millisecond):
			if idle != nil {
				idle()
			}
		case <-ctx.Done():
		}
	}
	return Chunk{}, context.Cause(ctx)
}

func (s *Spool) next() (c Chunk, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		if s.finished {
			err = io.EOF
		}
		return c, err
	}
	defer signal(s.taken)
	c, s.queue[0] = s.queue[0], Chunk{}
	s.queue, s.inMemory = s.queue[1:], s.inMemory-c.charge
	s.memory.Release(c.charge)
	if c.Data == nil {
		c.Data = slices.Grow(NewChunk().Data, int(c.size))[:c.size]
		if _, err = s.file.ReadAt(c.Data, c.at); err != nil {
			return Chunk{}, errors.New("the result can't be read back: " + err.Error())
		}
	}
	if len(s.queue) == 0 {
		s.dropFile()
	}
	return c, nil
}

func (s *Spool) dropFile() {
	if s.file != nil {
		s.file.Close()
	}
	s.disk.Release(s.used)
	s.file, s.used = nil, 0
}

// Close frees what is left, once nothing more is put. It may be called again.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory.Release(s.inMemory)
	s.queue, s.inMemory = nil, 0
	s.dropFile()
}
