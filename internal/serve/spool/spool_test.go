package spool

import (
	"bytes"
	"slices"
	"testing"
)

func TestASpoolKeepsItsOrderAndGivesItsRoomBack(t *testing.T) {
	shared := NewBudget()
	for _, read := range []int{100, 3} {
		s := New(shared)
		for i := range 100 {
			if err := s.Put(t.Context(), Chunk{Data: slices.Repeat([]byte{byte(i)}, ChunkBytes)}); err != nil {
				t.Fatal(err)
			}
		}
		if s.inMemory > maxMemory || s.used == 0 {
			t.Errorf("%d bytes are in memory, and %d on disk", s.inMemory, s.used)
		}
		for i := range read {
			if c, err := s.Take(t.Context(), nil); err != nil || bytes.Count(c.Data, []byte{byte(i)}) != ChunkBytes {
				t.Fatalf("chunk %d: %v", i, err)
			}
		}
		s.Close()
	}
	if !shared.memory.TryAcquire(maxTotalMemory) || !shared.disk.TryAcquire(maxTotalDisk) {
		t.Error("some room is still taken")
	}
}
