package journal

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
)

// Copy writes the journal, as it is at one moment, to a file beside it, which lasts as long as use. Writers go on meanwhile.
func (j *Journal) Copy(ctx context.Context, use func(path string) error) error {
	path := j.path + ".copy"
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	reader, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: j.path}).String())
	if err != nil {
		return err
	}
	_, err = reader.ExecContext(ctx, "vacuum into ?", path)
	if err = j.explain(err); err == nil {
		err = use(path)
	}
	return errors.Join(err, reader.Close(), os.RemoveAll(path))
}
