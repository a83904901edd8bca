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

// soaked has two diamonds on orders: one is live, and a chain runs the other. In each, two reports sum up the
// orders in different ways, and a third compares them. Deleted keys and runs are kept only briefly: a week of them
// would rightly make the files grow.
const soaked = `
settings: {keep_runs: 1m}
tables:
  orders: {keep_deleted: 1m}
  LARGE: {keep_deleted: 1m}
transformation_flows:
  TF_CUSTOMERS: {target: CUSTOMERS, freshness: 0s, sql: "select customer, count(*) as orders, sum(amount) as total from orders group by 1"}
  TF_BANDS: {target: BANDS, freshness: 0s, sql: "select floor(amount / 100)::int as band, max(id) as latest, sum(amount) as total from orders group by 1"}
  TF_LIVE_GAP:
    target: LIVE_GAP
    freshness: 0s
    sql: select (select sum(total) from CUSTOMERS) - sum(total) as gap, max(latest) as latest from BANDS
  TF_LARGE: {target: LARGE, freshness: 5s, sql: "select id, customer, amount from orders where amount >= 500"}
  TF_PLACES: {target: PLACES, freshness: 10s, sql: "select customer, rank() over (partition by customer // 100 order by total desc) as place from CUSTOMERS"}

  TF_DIGITS: {target: DIGITS, sql: "select id % 10 as digit, count(*) as orders, sum(amount) as total from orders group by 1"}
  TF_NOTES: {target: NOTES, sql: "select left(note, 2) as start, sum(amount) as total from orders group by 1"}
  TF_CHAINED_GAP: {target: CHAINED_GAP, sql: "select (select sum(total) from DIGITS) - sum(total) as gap from NOTES"}
task_chains:
  TC:
    schedule: {every: 10s}
    tasks: [TF_DIGITS, {run: TF_NOTES, after: TF_DIGITS}, {run: TF_CHAINED_GAP, after: TF_NOTES}]
`

const soakedRows = 200_000

// invariants hold at every moment. Each transaction leaves as many orders as it found, and changes their total.
var invariants = []string{
	fmt.Sprint("(select count(*) from orders) = ", soakedRows),
	fmt.Sprint("(select sum(orders) from CUSTOMERS) = ", soakedRows),
	fmt.Sprint("(select sum(orders) from DIGITS) = ", soakedRows),
	"(select sum(total) from CUSTOMERS) = (select sum(total) from BANDS)",
	"(select latest from LIVE_GAP) = (select max(latest) from BANDS)",
	"(select gap from LIVE_GAP) = 0",
	"(select gap from CHAINED_GAP) = 0",
}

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
	// chains has the runs in which the chain completed.
	chains map[int64]bool
	// lives has for each process its footprint, second by second.
	lives [][]sample
}

type sample struct {
	footprint
	period int
}

// soak keeps `weir serve` at work for half an hour and kills it now and then: 1,000 changes a second go to 200,000 rows,
// five transformations are kept fresh, a chain of three more runs every ten seconds, and readers look on.
func soak(ctx context.Context, b *bench) error {
	s := &soaking{bench: b, length: b.lasting(30 * time.Minute), chains: map[int64]bool{}}
	s.orderTraffic = orderTraffic{traffic: newTraffic(1000, s.length), rows: soakedRows, level: true}
	if err := errors.Join(b.orders(ctx, s.rows, soaked), s.runAllFlows(ctx)); err != nil {
		return err
	}
	s.began = time.Now()
	group, working := errgroup.WithContext(ctx)
	watching, arrived := context.WithCancel(working)
	defer arrived()
	group.Go(func() error { return s.write(working, b.url()) })
	group.Go(func() error { return s.serveAndKill(watching) })
	reader := b.reader()
	ask := func(pause time.Duration, question func() error) {
		group.Go(func() error { return s.read(watching, pause, question) })
	}
	ask(100*time.Millisecond, func() error {
		err := s.look(watching, reader, "select latest from LIVE_GAP")
		if s.arrived() {
			arrived()
		}
		return err
	})
	for _, invariant := range invariants {
		ask(300*time.Millisecond, func() error { return holds(watching, reader, invariant) })
	}
	ask(5*time.Second, func() error {
		runs, err := reader.Runs(watching, api.RunsRequest{Limit: 1000})
		return errors.Join(err, s.review(runs))
	})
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
		if errors.Is(err, errWrong) || err != nil && s.deaths.Load() == before && ctx.Err() == nil {
			return err
		} else if err == nil {
			s.looks.Add(1)
		}
	}
	return nil
}

var errWrong = errors.New("a reader saw what must not be")

func holds(ctx context.Context, reader api.Queries, invariant string) error {
	n, err := number(ctx, reader, "select coalesce("+invariant+", false)::int")
	if err == nil && n != 1 {
		return fmt.Errorf("%w: not %s", errWrong, invariant)
	}
	return err
}

// review fails if a run did, other than by a kill. It has to see each before the journal forgets it.
func (s *soaking) review(runs []api.Run) error {
	for _, run := range runs {
		if run.Status == api.Failed && !run.Interrupted {
			return fmt.Errorf("%w: run %d of %s failed: %s", errWrong, run.ID, run.Name, *run.Error)
		} else if run.Name == "TC" && run.Status == api.Completed {
			s.chains[run.ID] = true
		}
	}
	return nil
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
	fmt.Printf("%d kills, the longest life %d s; %d answers to readers, none with half a transaction or with reports that disagree\n", len(s.lives), len(longest), s.looks.Load())
	early, late := highest(all[:len(all)/3]), highest(all[len(all)*2/3:])
	atMost("memory, last third / first", float64(late.memory)/float64(early.memory), 1.2)
	atMost("file, last third / first", float64(late.file)/float64(early.file), 1.2)
	atMost("journal, last third / first", float64(late.journal)/float64(early.journal), 1.2)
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

func (s *soaking) runAllFlows(ctx context.Context) error {
	return inTurn(s.weir(ctx, "run", "+LIVE_GAP"), s.weir(ctx, "run", "TF_LARGE"), s.weir(ctx, "run", "TF_PLACES"), s.weir(ctx, "run", "TC"))
}

// conclude fails if one of the last runs did, or if a table is not what its source or query says.
func (s *soaking) conclude(ctx context.Context) error {
	var runs []api.Run
	err := s.json(ctx, &runs, "runs", "--limit", "1000")
	if err = errors.Join(err, s.review(runs)); err != nil {
		return err
	}
	fmt.Printf("the chain completed %d times\n", len(s.chains))
	err = errors.Join(s.agree(ctx, sumOrders), s.runAllFlows(ctx))
	for _, flow := range []string{"RF", "TF_CUSTOMERS", "TF_BANDS", "TF_LIVE_GAP", "TF_LARGE", "TF_PLACES", "TF_DIGITS", "TF_NOTES", "TF_CHAINED_GAP"} {
		err = errors.Join(err, s.do(ctx, "verify", flow))
	}
	if err == nil {
		fmt.Println("weir verify finds no difference in any flow")
	}
	return err
}
