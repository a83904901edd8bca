package pgwire

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// How much may wait for clients: of one result, and of all.
const (
	chunkBytes             = 256 << 10
	memoryOfOne, allMemory = 8 << 20, 256 << 20
	diskOfOne, allDisk     = 2 << 30, 8 << 30
)

var errUnread = refuse(limitExceeded, "the client has left more of the result unread than the server keeps, for "+longestIdle.String(), "read it sooner, or narrow the query")

// room is what all spools share.
type room struct{ memory, disk *semaphore.Weighted }

func newRoom() room { return room{semaphore.NewWeighted(allMemory), semaphore.NewWeighted(allDisk)} }

// chunk is whole DataRow messages. In the file it has no data, but a place and a size.
type chunk struct {
	data           []byte
	rows, at, size int64
	// charge is how much of the shared memory it has taken.
	charge int64
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func newChunk() chunk { return chunk{data: (*buffers.Get().(*[]byte))[:0]} }

func (c *chunk) recycle() {
	if data := c.data; data != nil && cap(data) <= 4*chunkBytes {
		buffers.Put(&data)
	}
	c.data = nil
}

// spool is a queue from one goroutine to another, in memory and beyond that in a temporary file.
type spool struct {
	room
	// added and taken wake the other side.
	added, taken chan struct{}

	mu             sync.Mutex
	queue          []chunk
	finished       bool
	file           *os.File
	inMemory, used int64
}

func newSpool(r room) *spool {
	return &spool{room: r, added: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// put takes over a chunk. It waits for the client only if there is no room at all, and then not for long.
func (s *spool) put(ctx context.Context, c chunk) error {
	for !s.add(c) {
		select {
		case <-s.taken:
		case <-time.After(longestIdle):
			return errUnread
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	signal(s.added)
	return nil
}

func (s *spool) add(c chunk) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch size := int64(cap(c.data)); {
	case len(s.queue) == 0:
	case s.inMemory+size <= memoryOfOne && s.memory.TryAcquire(size):
		c.charge, s.inMemory = size, s.inMemory+size
	case !s.spill(&c):
		return false
	}
	s.queue = append(s.queue, c)
	return true
}

// spill moves a chunk to the file, unless the limits or the disk have no room for it.
func (s *spool) spill(c *chunk) bool {
	size := int64(len(c.data))
	if s.used+size > diskOfOne || !s.disk.TryAcquire(size) {
		return false
	}
	var err error
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "weir-result-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.WriteAt(c.data, s.used)
	}
	if err != nil {
		s.disk.Release(size)
		return false
	}
	c.recycle()
	c.at, c.size, s.used = s.used, size, s.used+size
	return true
}

func (s *spool) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	signal(s.added)
}

// take returns the next chunk, or io.EOF. It calls lull once it has waited for a moment.
func (s *spool) take(ctx context.Context, lull func()) (chunk, error) {
	for ctx.Err() == nil {
		if c, err := s.next(); c.data != nil || err != nil {
			return c, err
		}
		select {
		case <-s.added:
		case <-time.After(50 * time.Millisecond):
			lull()
		case <-ctx.Done():
		}
	}
	return chunk{}, context.Cause(ctx)
}

func (s *spool) next() (c chunk, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		if s.finished {
			err = io.EOF
		}
		return c, err
	}
	defer signal(s.taken)
	c, s.queue[0] = s.queue[0], chunk{}
	s.queue, s.inMemory = s.queue[1:], s.inMemory-c.charge
	if s.memory.Release(c.charge); c.data == nil {
		c.data = slices.Grow(newChunk().data, int(c.size))[:c.size]
		if _, err = s.file.ReadAt(c.data, c.at); err != nil {
			return chunk{}, errors.New("the result can't be read back: " + err.Error())
		}
	}
	if len(s.queue) == 0 {
		s.dropFile()
	}
	return c, nil
}

func (s *spool) dropFile() {
	if s.file != nil {
		s.file.Close()
	}
	s.disk.Release(s.used)
	s.file, s.used = nil, 0
}

// close frees what is left, once nothing more is put. It may be called again.
func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory.Release(s.inMemory)
	s.queue, s.inMemory = nil, 0
	s.dropFile()
}
