// Package sqlite reads SQLite files, and captures their changes by triggers.
//
// It never creates a file, and writes to one only for a capture. A value
// arrives in the type that its column declares, or the read fails and names it.
package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"weir/internal/connector"
	"weir/internal/fault"
)

// source holds no connection, so that each call sees the file that has the path now.
type source struct {
	Config
}

func open(ctx context.Context, config Config) (connector.Source, error) {
	s := &source{config}
	if err := s.read(ctx, func(*conn) error { return nil }); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *source) stat() (fs.FileInfo, error) {
	info, err := os.Stat(s.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New("the SQLite file %s does not exist", s.Path).Fix("correct the connection's path")
	case err != nil:
		return nil, fault.New("%w", err).Fix("correct the connection's path or its permissions")
	case !info.Mode().IsRegular():
		return nil, fault.New("%s is not a file", s.Path).Fix("set the connection's path to a SQLite database")
	}
	return info, nil
}

// read runs work in a read transaction on a connection of its own.
func (s *source) read(ctx context.Context, work func(*conn) error) error {
	c, err := s.connect(ctx, readOnly)
	if err != nil {
		return err
	}
	defer c.close()
	return c.read(ctx, func() error { return work(c) })
}

func (s *source) Containers(context.Context) ([]string, error) { return []string{""}, nil }

func (s *source) Objects(ctx context.Context, container string) ([]connector.Ref, error) {
	if err := checkContainer(container); err != nil {
		return nil, err
	}
	var refs []connector.Ref
	err := s.read(ctx, func(c *conn) error {
		objects, err := c.objects(ctx)
		for _, o := range objects {
			refs = append(refs, connector.Ref{Container: container, Name: o.name})
		}
		return err
	})
	return refs, err
}

func checkContainer(container string) error {
	if container == "" || strings.EqualFold(container, "main") {
		return nil
	}
	return fault.New("a SQLite file has no container %s", container).Fix("leave container out")
}

func (s *source) Close() error { return nil }
