package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// chainOfTasks runs 200 trivial tasks one after another, beside one of them alone.
func chainOfTasks(ctx context.Context, b *bench) error {
	for _, kind := range []struct{ name, section, object string }{
		{"procedures that select", "procedures", "{sql: select %d}"},
		{"procedures that insert a row", "tables: {LOG: {open: true, columns: [{name: n, type: integer}]}}\nprocedures", "{sql: insert into LOG values (%d)}"},
		{"flows whose sources are unchanged", "transformation_flows", "{target: T_%d, sql: select %[1]d as n}"},
	} {
		fmt.Println(kind.name)
		if err := b.chainOf(ctx, kind.section, kind.object); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) chainOf(ctx context.Context, section, object string) error {
	tasks := b.scaled(200)
	var objects, list strings.Builder
	for i := range tasks {
		fmt.Fprintf(&objects, "  TASK_%d: %s\n", i, fmt.Sprintf(object, i))
		after := ""
		if i > 0 {
			after = fmt.Sprint("TASK_", i-1)
		}
		fmt.Fprintf(&list, "      - {run: TASK_%d, after: [%s]}\n", i, after)
	}
	err := b.project(section + ":\n" + objects.String() + "task_chains:\n  TC:\n    tasks:\n" + list.String())
	if err = errors.Join(err, b.reset(), b.do(ctx, "run", "TC")); err != nil {
		return err
	}
	medians, err := b.race(b.command(ctx, "run", "TC"), b.command(ctx, "run", "TASK_0"))
	if err != nil {
		return err
	}
	fmt.Printf("one task: %.2f ms\n", medians[0].wall.Seconds()*1000/float64(tasks))
	atMost("one task over a whole weir run", ratio(medians[0], medians[1])/float64(tasks), 0.1)
	return nil
}

func (b *bench) command(ctx context.Context, args ...string) contender {
	return contender{"weir " + strings.Join(args, " "), func() (timing, error) { return timed(step(b.weir(ctx, args...))) }}
}

// area is ten objects, of which eight have SQL. Its verbs take the area's number.
const area = `
tables:
  RATES_%[1]d: {open: true, columns: [{name: id, type: integer}, {name: rate, type: "decimal(9,4)"}]}
  ITEMS_%[1]d: {open: true, columns: [{name: id, type: integer}, {name: day, type: date}, {name: amount, type: "decimal(13,2)"}]}
views:
  V_%[1]d: {sql: "select id, day, amount from ITEMS_%[1]d where amount > 0"}
transformation_flows:
  TF_CLEAN_%[1]d: {target: CLEAN_%[1]d, key: [id], sql: "select id, day, amount from V_%[1]d"}
  TF_JOIN_%[1]d: {target: JOINED_%[1]d, key: [id], sql: "select c.id, c.day, c.amount * r.rate as amount from CLEAN_%[1]d c left join RATES_%[1]d r using (id)"}
  TF_DAY_%[1]d: {target: DAYS_%[1]d, sql: "select day, sum(amount) as amount from JOINED_%[1]d group by day"}
  TF_RANK_%[1]d: {target: RANKS_%[1]d, sql: "select day, rank() over (order by amount desc) as place from DAYS_%[1]d"}
  TF_TOP_%[1]d: {target: TOP_%[1]d, sql: "select day from RANKS_%[1]d where place <= 10"}
procedures:
  SP_%[1]d: {sql: "delete from ITEMS_%[1]d where amount is null"}
task_chains:
  TC_%[1]d:
    schedule: {cron: "0 6 * * 1-5", time_zone: Europe/Madrid}
    tasks: [SP_%[1]d, {run: TF_CLEAN_%[1]d, after: SP_%[1]d}, {run: TF_JOIN_%[1]d, after: TF_CLEAN_%[1]d}]
`

// largeProject checks and plans 2,000 objects in 200 files: before the first deploy, and after one query has changed.
func largeProject(ctx context.Context, b *bench) error {
	err := errors.Join(b.project("name: large\n"), os.Mkdir(b.path("flows"), 0o700))
	write := func(i int, text string) {
		err = errors.Join(err, os.WriteFile(b.path(fmt.Sprintf("flows/%d.yaml", i)), fmt.Appendf(nil, text, i), 0o600))
	}
	for i := range b.scaled(200) {
		write(i, area)
	}
	for _, stage := range []string{"nothing deployed", "deployed, and one view changed"} {
		if err != nil {
			return err
		}
		fmt.Println(stage)
		medians, failure := b.race(b.command(ctx, "check", "--offline"), b.command(ctx, "plan"), b.command(ctx, "schedule", "next", "TC_0"))
		if failure != nil {
			return failure
		}
		atMost("seconds for the slower of check and plan", max(medians[0].wall, medians[1].wall).Seconds(), 2)
		err = b.do(ctx, "deploy")
		write(0, strings.Replace(area, "amount > 0", "amount > 1", 1))
	}
	return err
}
