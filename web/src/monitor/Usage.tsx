import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn } from "lucide-react";
import { answer, api, type Schemas } from "../api/client";
import { useParam } from "../shell/router";
import { Chart } from "../ui/Chart";
import { Segments } from "../ui/controls";
import { bytes, count, duration } from "../ui/format";
import { List, grow, type Column } from "../ui/List";
import { Card, Facts, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";

type Total = Schemas["Usage"];

const dayMS = 86_400_000;
const hourMS = 3_600_000;
const dayOf = (time: number) => new Date(time).toISOString().slice(0, 10);

function useUsage(days: number, by: string[]) {
  const from = dayOf(Date.now() - (days - 1) * dayMS);
  return useQuery({
    queryKey: ["usage", from, by],
    queryFn: () => answer(api.GET("/api/v1/usage", { params: { query: { from, by } } })),
    placeholderData: keepPreviousData,
  });
}

export function Usage() {
  const [period, setPeriod] = useParam("days", "30");
  const [by, setBy] = useParam("by", "space");
  const days = Math.min(Math.max(Math.floor(Number(period)) || 30, 1), 366);
  const daily = useUsage(days, ["day"]);
  const split = useUsage(days, by === "flow" ? ["space", "flow"] : ["space"]);
  const periods = (
    <Segments
      label="Period"
      value={period}
      onChange={setPeriod}
      options={[
        ["7", "7 days"],
        ["30", "30 days"],
        ["90", "90 days"],
        ["365", "A year"],
      ]}
    />
  );
  return (
    <Page title="Usage" actions={periods}>
      <Loaded query={daily}>
        {(totals) =>
          totals.length === 0 ? (
            <Empty icon={ChartColumn} title="Nothing has run in this period">
              Run hours are counted here by day, space and flow.
            </Empty>
          ) : (
            <>
              <Daily totals={totals} days={days} />
              <Card
                title="Run hours"
                className="rest"
                tools={
                  <Segments
                    label="Split"
                    value={by}
                    onChange={setBy}
                    options={[
                      ["space", "By space"],
                      ["flow", "By flow"],
                    ]}
                  />
                }
              >
                <Loaded query={split}>{(rows) => <Split rows={rows} />}</Loaded>
              </Card>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function Daily({ totals, days }: { totals: Total[]; days: number }) {
  const sum = (of: (total: Total) => number) => totals.reduce((sum, total) => sum + of(total), 0);
  const byDay = new Map(totals.map((total) => [total.day, total.duration_ms]));
  // The project's day may be ahead of UTC's.
  const last = Math.max(Date.now(), ...totals.map((total) => Date.parse(total.day!)));
  const points = Array.from({ length: days }, (_, i) => last - (days - 1 - i) * dayMS).map((x) => ({ x, y: byDay.get(dayOf(x)) ?? 0 }));
  const [size, unit] = points.some(({ y }) => y > hourMS)
    ? [hourMS, "h"]
    : points.some(({ y }) => y > 60_000)
      ? [60_000, "min"]
      : [1000, "s"];
  return (
    <>
      <Facts
        facts={{
          "Run time": duration(sum((t) => t.duration_ms)),
          Runs: count(sum((t) => t.runs)),
          "Rows read": count(sum((t) => t.rows.read)),
          "Data moved": bytes(sum((t) => t.bytes)),
        }}
      />
      <Card title="Run time by day">
        <Chart
          bars
          label="Run time by day"
          points={points.map(({ x, y }) => ({ x, y: y / size }))}
          formatX={dayOf}
          formatY={(y) => `${Number(y.toFixed(2))} ${unit}`}
          otherwise=""
        />
      </Card>
    </>
  );
}

function Split({ rows }: { rows: Total[] }) {
  const sorted = rows.toSorted((a, b) => b.duration_ms - a.duration_ms);
  const most = sorted[0]?.duration_ms || 1;
  const columns: Column<Total>[] = [
    {
      title: "Name",
      width: 280,
      cell: ({ space, name }) =>
        name ? (
          <>
            {name} <small>{space}</small>
          </>
        ) : (
          space
        ),
    },
    {
      title: "Share",
      head: "",
      width: grow(100),
      cell: (total) => (
        <div className="track">
          <div style={{ width: `${(total.duration_ms / most) * 100}%` }} />
        </div>
      ),
    },
    { title: "Hours", width: 90, right: true, cell: (total) => total.hours.toFixed(2) },
    { title: "Run time", width: 120, right: true, cell: (total) => duration(total.duration_ms) },
    { title: "Runs", width: 90, right: true, cell: (total) => count(total.runs) },
    { title: "Rows read", width: 130, right: true, cell: (total) => count(total.rows.read) },
    { title: "Data", width: 100, right: true, cell: (total) => bytes(total.bytes) },
  ];
  return <List label="Run hours" columns={columns} rows={sorted} />;
}
