package demo

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"weir/internal/project"
)

// LiveReport is the table that has a freshness.
const LiveReport = "MM_TOTALS_RPT"

//go:embed live.yaml
var live []byte

const (
	makeStock = `create table if not exists stock (plant text not null, product_id text not null, quantity integer not null, primary key (plant, product_id));
		insert or ignore into stock select column1, product_id, products.rowid * 7919 % 90 from products, (values ('1000'), ('1010'), ('2000'), ('3000'))`
	moveStock = `update stock set quantity = abs(random()) % 120 - 30 where rowid in (select rowid from stock order by random() limit ?)`

	moveEvery = 250 * time.Millisecond
	// movesPerMorning is how often the stock moves between two changes of the orders.
	movesPerMorning = 12
)

// AddLiveFlows adds to a demo a table that changes all the time, and flows that follow it and the orders.
func AddLiveFlows(ctx context.Context, dir string) error {
	db, err := open(filepath.Join(dir, ERPFile), "mode=rw")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, makeStock); err != nil {
		return err
	}
	flows := filepath.Join(dir, project.FlowsDir)
	if err := os.MkdirAll(flows, 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(flows, "live.yaml"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.Write(live)
	return errors.Join(err, file.Close())
}

// KeepChangingERP changes the ERP until ctx ends, in waves. It goes on after a failure, which it reports unless the last was the same.
func KeepChangingERP(ctx context.Context, dir string, report func(error)) {
	db, err := open(filepath.Join(dir, ERPFile), "mode=rw")
	if err != nil {
		report(err)
		return
	}
	defer db.Close()
	tick := time.NewTicker(moveEvery)
	defer tick.Stop()
	for move, reported := 0, ""; ; move++ {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		_, err := db.ExecContext(ctx, moveStock, 20+int(12*math.Sin(float64(move)/40))+rand.IntN(10))
		if err == nil && move%movesPerMorning == 0 {
			_, err = ChangeERP(ctx, dir)
		}
		if err != nil && ctx.Err() == nil && err.Error() != reported {
			reported = err.Error()
			report(err)
		}
	}
}
