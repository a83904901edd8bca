package lakebuffer_test

import (
	"context"
	"fmt"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/ident"
	"weir/internal/files/storage"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
	"weir/internal/warehouse/lakebuffer"
	"weir/internal/warehouse/store"
)

// closing is a target with a store of its own.
type closing struct {
	*lakebuffer.Target
	store *store.Store
}

func (c closing) Close() error {
	c.store.Close()
	return nil
}

func (c closing) Merge(ctx context.Context, table connector.Ref) error {
	_, err := lakebuffer.Merge(ctx, c.store, ident.Name{Space: table.Container, Name: table.Name})
	return err
}

func TestConformance(t *testing.T) {
	conformance.RunTarget(t, conformance.Sink{
		Refuses: []string{"infinite_date", "infinite_timestamp"},
		New: func(t *testing.T) conformance.Place {
			return conformance.Place{Config: storage.Config{URL: t.TempDir()}, Container: project.DefaultSpace}
		},
		Open: func(ctx context.Context, keys any) (connector.Target, error) {
			p, err := project.Parse(fmt.Sprintf("connections: {F: {type: files, url: %q}}\nspaces: {main: {storage: files, connection: F}}", keys.(storage.Config).URL), projecttest.Types...)
			if err != nil {
				return nil, err
			}
			s, err := store.Open(ctx, "", store.Options{})
			if err == nil {
				s.UseLakes(func() (*project.Project, error) { return p, nil })
			}
			return closing{lakebuffer.NewTarget(s, ident.Name{Space: project.DefaultSpace, Name: "RF"}), s}, err
		},
	})
}
