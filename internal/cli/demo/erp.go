package demo

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3"

	"weir/internal/fault"
)

// ERPFile is the ERP's name in the project's folder.
const ERPFile = "erp.db"

// applicationID, "weir" in ASCII, tells the demo's file from a user's.
const applicationID = 0x77656972

//go:embed erp.sql
var erpSQL string

func open(path, options string) (*sql.DB, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: absolute, RawQuery: options}).String())
}

func isERP(ctx context.Context, path string) bool {
	db, err := open(path, "mode=ro&immutable=1")
	if err != nil {
		return false
	}
	defer db.Close()
	var id int64
	return db.QueryRowContext(ctx, "pragma application_id").Scan(&id) == nil && id == applicationID
}

// Size is how many rows a new ERP has.
const Size = "200,000 sales items, 150,000 billing items, 25,000 customers and 500 products"

// makeERP generates the ERP in a folder. Until it is whole it has a hidden
// name, so that a demo that was cut short can be started again.
func makeERP(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	unfinished, err := os.MkdirTemp(dir, ".erp")
	if err != nil {
		return err
	}
	defer os.RemoveAll(unfinished)
	path := filepath.Join(unfinished, ERPFile)
	db, err := open(path, "_journal=off&_sync=off")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf("begin; %s pragma application_id = %d; commit; pragma journal_mode = wal", erpSQL, applicationID))
	if err := errors.Join(err, db.Close()); err != nil {
		return fault.New("generate the ERP in %s: %w", dir, err)
	}
	return os.Rename(path, filepath.Join(dir, ERPFile))
}

// erpChanges are the changes of one simulated morning. Each statement returns what it did, in words,
// once for each row. The nth morning picks the nth of each kind of row.
var erpChanges = []string{
	`insert into sales_items
	 select printf('%010d', sales_document + 1), item, date(), customer_id, product_id, quantity, net_amount
	 from sales_items where sales_document = (select max(sales_document) from sales_items) and ?1 >= 0
	 returning 'order ' || sales_document || ' is placed'`,
	`update sales_items set quantity = quantity * 2, net_amount = net_amount * 2
	 where sales_document = printf('%010d', 1090000 + ?1) and item = '000010'
	 returning printf('order %s doubles its first item, from %.2f to %.2f', sales_document, net_amount / 2.0, net_amount)`,
	`delete from sales_items where sales_document = printf('%010d', 1080000 + ?1)
	 returning 'order ' || sales_document || ' is cancelled'`,
	`insert or ignore into billing_items
	 select '009' || substr(sales_document, 4), item, date(), sales_document, net_amount
	 from sales_items where sales_document = printf('%010d', 1075000 + ?1)
	 returning 'order ' || sales_document || ' is billed'`,
	`update customers set name = name || ' Group' where customer_id = printf('%010d', 100042 + ?1)
	 returning printf('customer %s changes its name to %s', customer_id, name)`,
}

// ChangeERP changes some orders and one customer in the ERP, others each time, and says what it did.
func ChangeERP(ctx context.Context, dir string) (done []string, err error) {
	db, err := open(filepath.Join(dir, ERPFile), "mode=rw&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	var morning int
	if err := tx.QueryRowContext(ctx, "pragma user_version").Scan(&morning); err != nil {
		return nil, err
	}
	for _, statement := range erpChanges {
		var what string
		// SQLite has made all of a statement's changes before it returns the first row.
		if err := tx.QueryRowContext(ctx, statement, morning).Scan(&what); err == nil {
			done = append(done, what)
		} else if !errors.Is(err, sql.ErrNoRows) {
			return nil, fault.New("change %s: %w", ERPFile, err).Fix("run the demo in a new folder")
		}
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("pragma user_version = %d", morning+1)); err != nil {
		return nil, err
	}
	return done, tx.Commit()
}
