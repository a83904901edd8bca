package load_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/connector"
	"weir/internal/connector/files"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/files/storage"
	"weir/internal/flow/load"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

var table = ident.Name{Space: "main", Name: "T"}

type fixture struct {
	*testing.T
	store *store.Store
}

func open(t *testing.T) fixture {
	t.Helper()
	s, err := store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return fixture{t, s}
}

// job returns a load of a CSV file into T, with the key id.
func (f fixture) job(csv string, write project.Write) *load.Job {
	dir := f.TempDir()
	require.NoError(f, os.WriteFile(filepath.Join(dir, "rows.csv"), []byte(csv), 0o600))
	source, err := files.Open(f.Context(), storage.Config{URL: dir})
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, source.Close()) })
	p, err := project.Parse("name: test")
	require.NoError(f, err)
	return &load.Job{
		LoadRequest: api.LoadRequest{Table: table.Name, Key: []string{"id"}, Write: write, Input: project.Input{Settle: new(project.Duration)}},
		Store:       f.store, Project: p, Source: source.(load.Source), Object: "rows.csv", Notify: func(string) {},
	}
}

// rows returns those of T, and checks that no load has left a draft.
func (f fixture) rows() (rows []string) {
	require.NoError(f, f.store.View(f.Context(), func(tx *store.Tx) (err error) {
		assert.Empty(f, tx.Records.Drafts())
		rows, err = tx.Texts(f.Context(), "select id || word from "+table.SQL()+" order by id")
		return err
	}))
	return rows
}

func TestWriteSaysWhatBecomesOfATablesRows(t *testing.T) {
	f := open(t)
	for _, c := range []struct {
		csv     string
		write   project.Write
		counts  change.Counts
		refusal string
		rows    []string
	}{
		{csv: "1,a\n2,b\n", counts: change.Counts{Inserted: 2}, rows: []string{"1a", "2b"}},
		{csv: "3,c\n", refusal: "main.T has rows", rows: []string{"1a", "2b"}},
		{csv: "2,x\n3,c\n", write: project.Append, refusal: "two rows have the key id = 2", rows: []string{"1a", "2b"}},
		{csv: "2,x\n3,c\n", write: project.Upsert, counts: change.Counts{Inserted: 1, Updated: 1}, rows: []string{"1a", "2x", "3c"}},
		{csv: "", write: project.Replace, refusal: "--allow-empty", rows: []string{"1a", "2x", "3c"}},
		{csv: "3,c\n", write: project.Replace, counts: change.Counts{Deleted: 2}, rows: []string{"3c"}},
	} {
		loaded, err := f.job("id,word\n"+c.csv, c.write).Run(t.Context())
		if c.refusal == "" {
			require.NoError(t, err)
			assert.Equal(t, c.counts, loaded.Rows.Counts)
		} else {
			require.ErrorContains(t, err, c.refusal)
		}
		assert.Equal(t, c.rows, f.rows())
	}
}

// interrupted calls a function before it is read.
type interrupted struct {
	load.Source
	by func() error
}

func (s interrupted) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	snapshot, err := s.Source.Snapshot(ctx)
	return snapshot, errors.Join(err, s.by())
}

func TestATableThatAFlowMakesMeanwhileIsLeftAlone(t *testing.T) {
	f := open(t)
	job := f.job("id,word\n1,a\n", "")
	job.Source = interrupted{job.Source, func() error {
		return f.store.Update(t.Context(), []ident.Name{table}, func(tx *store.Tx) error {
			columns := []change.Column{{Name: "id", Type: change.Integer}, {Name: "word", Type: change.Varchar}}
			_, err := tx.Create(t.Context(), table, ident.Name{Space: "main", Name: "RF"}, change.Schema{Columns: columns})
			return err
		})
	}}
	_, err := job.Run(t.Context())
	require.ErrorContains(t, err, "was created or dropped while rows.csv was read")
	assert.Empty(t, f.rows())
}
