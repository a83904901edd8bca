package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"weir/internal/fault"
	"weir/internal/sql/duck"
)

// Copy writes the store, as it is at one moment, to a file beside it, which lasts as long as use. Writers go on meanwhile.
func (s *Store) Copy(ctx context.Context, use func(path string) error) error {
	path := duck.CopyPath(s.path)
	if err := errors.Join(s.removeCopy(), os.Mkdir(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	session, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	err = session.CopyDatabase(ctx, s.path)
	session.Close()
	if err != nil {
		return errors.Join(fault.At("copy the store", err), s.removeCopy())
	}
	return errors.Join(use(path), s.removeCopy())
}

func (s *Store) removeCopy() error { return os.RemoveAll(filepath.Dir(duck.CopyPath(s.path))) }
