package e2e

import (
	"database/sql"
	"errors"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// SQLite runs statements on a SQLite file in the project, which it creates if need be.
func (p *Project) SQLite(name, statements string) {
	p.t.Helper()
	p.must(execSQLite(p.Path(name), statements))
}

func execSQLite(path, statements string) error {
	db, err := sql.Open("sqlite3", path+"?_busy_timeout=60000")
	if err != nil {
		return err
	}
	_, err = db.Exec(statements)
	return errors.Join(err, db.Close())
}
