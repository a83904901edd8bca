package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/internal/api"
)

// soaked keeps deleted keys only briefly: a week of them would rightly make the file grow.
const soaked = `
tables:
  orders: {keep_deleted: 1m}
  LARGE: {keep_deleted: 1m}
transformation_flows:
  TF_LARGE: {target: LARGE, sql: "select id, customer, amount from orders where amount >= 500"}
  TF_CUSTOMERS: {target: CUSTOMERS, sql: "select customer, count(*) as orders, sum(amount) as total from orders group by customer"}
  TF_PLACES: {target: PLACES, sql: "select customer, rank() over (partition by customer // 100 order by total desc) as place from CUSTOMERS"}
task_chains:
  TC:
    schedule: {every: 10s}
    tasks: [TF_LARGE, TF_CUSTOMERS, {run: TF_PLACES, after: TF_CUSTOMERS}]
`

const soakPeriods = 10

// soaking is one soak.
type soaking struct {
	*bench
	orderTraffic
	length time.Duration
	began  time.Time
	// deaths is odd while the server is down, and grows with each kill and each start.
	deaths atomic.Int64
	looks  atomic.Int64
	// lives has for each process its footprint, second by second.
	lives [][]sample
}

type sample struct {
	footprint
	period int
}

// soak keeps `weir serve` at work for half an hour and kills it now and then: a continuous flow takes 1,000
// changes a second to 200,000 rows, a chain of three transformations runs every ten seconds, and readers look on.
func soak(ctx context.Context, b *bench) error {
	s := &soaking{bench: b, length: b.lasting(30 * time.Minute)}
	s.orderTraffic = orderTraffic{traffic: newTraffic(1000, s.length), rows: 200_000, level: true}
	if err := errors.Join(b.orders(ctx, s.rows), b.project(replicating("orders", continuous, soaked)), b.do(ctx, "run", "TC")); err != nil {
		return err
	}
	s.began = time.Now()
	group, working := errgroup.WithContext(ctx)
	watching, arrived := context.WithCancel(working)
	defer arrived()
	group.Go(func() error { return s.write(working, b.url()) })
	group.Go(func() error { return s.serveAndKill(watching) })
	group.Go(func() error {
		reader := b.reader()
		return s.read(watching, 100*time.Millisecond, func() error {
			err := s.look(watching, reader)
			if s.arrived() {
				arrived()
			}
			return err
		})
	})
	for _, table := range []string{"select count(*) from orders", "select sum(orders)::bigint from CUSTOMERS"} {
		group.Go(func() error { return s.count(watching, table) })
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	s.report()
	return s.conclude(ctx)
}

// serveAndKill lets a few short lives of the server alternate with one of five to seven minutes, in which a leak would show.
func (s *soaking) serveAndKill(ctx context.Context) error {
	random := rand.New(rand.NewPCG(1, 0))
	for s.deaths.Store(1); ctx.Err() == nil; {
		life := time.Duration(random.ExpFloat64() * float64(12*time.Second) * min(1, 4*s.scale))
		if len(s.lives)%8 == 1 {
			life = s.length/6 + time.Duration(random.Int64N(int64(s.length/15)))
		}
		if err := s.live(ctx, life); err != nil {
			return err
		}
	}
	return nil
}

func (s *soaking) live(ctx context.Context, life time.Duration) error {
	server, err := s.serveAPI(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	s.deaths.Add(1)
	var samples []sample
	for end, tick := time.After(life), time.Tick(time.Second); ; {
		select {
		case <-tick:
			samples = append(samples, sample{s.footprint(server.cmd.Process.Pid), min(int(time.Since(s.began)*soakPeriods/s.length), soakPeriods-1)})
			if time.Since(s.began) < s.length+time.Minute {
				continue
			}
			err = errors.New("the last changes have not arrived after a minute")
		case <-end:
		case <-ctx.Done():
		}
		s.deaths.Add(1)
		s.lives = append(s.lives, samples)
		return errors.Join(err, server.kill())
	}
}

// read asks over and over. Only a kill excuses an error.
func (s *soaking) read(ctx context.Context, pause time.Duration, ask func() error) error {
	for ; ctx.Err() == nil; time.Sleep(pause) {
		before := s.deaths.Load()
		if before%2 == 1 || before == 0 {
			continue
		}
		err := ask()
		if errors.Is(err, errTorn) || err != nil && s.deaths.Load() == before && ctx.Err() == nil {
			return err
		} else if err == nil {
			s.looks.Add(1)
		}
	}
	return nil
}

var errTorn = errors.New("a reader saw half a transaction")

// count has a reader count the orders, of which each transaction leaves as many as it found.
func (s *soaking) count(ctx context.Context, query string) error {
	reader := s.reader()
	return s.read(ctx, 500*time.Millisecond, func() error {
		n, err := number(ctx, reader, query)
		if err == nil && n != s.rows {
			return fmt.Errorf("%w: %s gave %d", errTorn, query, n)
		}
		return err
	})
}

// report judges the last third against the first, of the whole and of the longest life.
func (s *soaking) report() {
	all := slices.Concat(s.lives...)
	for period := range soakPeriods {
		samples := slices.DeleteFunc(slices.Clone(all), func(s sample) bool { return s.period != period })
		fmt.Printf("until %4.0f s: %s, %s\n", s.length.Seconds()*float64(period+1)/soakPeriods, highest(samples),
			s.lags(len(s.committed)*period/soakPeriods, len(s.committed)*(period+1)/soakPeriods))
	}
	longest := slices.MaxFunc(s.lives, func(a, b []sample) int { return len(a) - len(b) })
	fmt.Printf("%d kills, the longest life %d s; %d answers to readers, none with half a transaction\n", len(s.lives), len(longest), s.looks.Load())
	early, late := highest(all[:len(all)/3]), highest(all[len(all)*2/3:])
	atMost("memory, last third / first", float64(late.memory)/float64(early.memory), 1.2)
	atMost("file, last third / first", float64(late.file)/float64(early.file), 1.2)
	total := len(s.committed)
	atMost("median lag, last third / first", s.lags(total*2/3, total).percentile(50).Seconds()/s.lags(0, total/3).percentile(50).Seconds(), 1.2)
	// A process begins with empty caches.
	early, late = highest(longest[len(longest)/3:len(longest)*2/3]), highest(longest[len(longest)*2/3:])
	atMost("memory in the longest life, last third / second", float64(late.memory)/float64(early.memory), 1.1)
}

func highest(samples []sample) (most footprint) {
	for _, s := range samples {
		most = footprint{max(most.memory, s.memory), max(most.file, s.file), max(most.journal, s.journal)}
	}
	return most
}

// conclude fails if a run did, other than by a kill, or if a table is not what its source or query says.
func (s *soaking) conclude(ctx context.Context) error {
	var runs []api.Run
	if err := s.json(ctx, &runs, "runs", "--limit", "100000"); err != nil {
		return err
	}
	chains := 0
	for _, run := range runs {
		if run.Status == api.Failed && !run.Interrupted {
			return fmt.Errorf("run %d of %s failed: %s", run.ID, run.Name, *run.Error)
		} else if run.Name == "TC" && run.Status == api.Completed {
			chains++
		}
	}
	fmt.Printf("the chain completed %d times\n", chains)
	err := errors.Join(s.agree(ctx, sumOrders), s.do(ctx, "run", "TC"))
	for _, flow := range []string{"RF", "TF_LARGE", "TF_CUSTOMERS", "TF_PLACES"} {
		err = errors.Join(err, s.do(ctx, "verify", flow))
	}
	if err == nil {
		fmt.Println("weir verify finds no difference in any flow")
	}
	return err
}
