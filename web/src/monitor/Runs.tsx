import { useInfiniteQuery } from "@tanstack/react-query";
import { History } from "lucide-react";
import { useMemo } from "react";
import type { Run } from "../api/client";
import { runs } from "../api/queries";
import { Link, path, useParam } from "../shell/router";
import { Segments } from "../ui/controls";
import { moment, words } from "../ui/format";
import { Named } from "../ui/kinds";
import { List, grow, type Column } from "../ui/List";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Changes, Status } from "../ui/Status";
import { Elapsed } from "../ui/time";

const triggers: Record<string, string> = { command: "On request", chain: "By a chain", schedule: "On schedule", server: "By the server" };

export const triggerOf = (run: Run) => triggers[run.trigger] ?? words(run.trigger);

const columns: Column<Run>[] = [
  { title: "Run", width: 90, cell: (run) => <Link to={path(["runs", run.id])}>#{run.id}</Link> },
  {
    title: "Object",
    width: grow(180),
    cell: (run) => (
      <Named
        kind={run.kind}
        note={
          run.error ? (
            <span className="bad" title={run.error}>
              {run.error}
            </span>
          ) : (
            run.space
          )
        }
      >
        <Link to={path(["runs", run.id])} tabIndex={-1}>
          {run.name}
        </Link>
        {run.simulated && <span className="muted"> simulated</span>}
      </Named>
    ),
  },
  { title: "State", width: 130, cell: (run) => <Status status={run.status} /> },
  { title: "Started", width: 180, cell: (run) => moment(run.started_at) },
  { title: "Trigger", width: 120, cell: (run) => <span className="muted">{triggerOf(run)}</span> },
  { title: "Duration", width: 110, right: true, cell: (run) => <Elapsed run={run} /> },
  { title: "Rows changed", width: 190, right: true, cell: (run) => <Changes rows={run.rows} /> },
];

export function Runs() {
  return (
    <Page title="Runs">
      <RunList />
    </Page>
  );
}

/** Runs, the newest first, fetched as they are scrolled to. */
export function RunList({ name }: { name?: string }) {
  const [status, setStatus] = useParam("status");
  const query = useInfiniteQuery(runs({ name, status: status || undefined }));
  const { data } = query;
  const rows = useMemo(() => data?.pages.flat().filter((run) => status !== "running" || !run.ended_at) ?? [], [data, status]);
  const states = ["running", "completed", "failed", "cancelled", "skipped"];
  return (
    <>
      <div className="row">
        <Segments
          label="State"
          value={status}
          onChange={setStatus}
          options={[["", "All"], ...states.map((state): [string, string] => [state, words(state)])]}
        />
      </div>
      <Loaded query={query}>
        {() =>
          rows.length > 0 ? (
            <List label="Runs" className="card" columns={columns} rows={rows} keyOf={(run) => run.id} height={52} more={query} />
          ) : (
            <Empty icon={History} title={status ? `No run is ${status}` : "No runs yet"}>
              {!status && (
                <>
                  Start one in the <Link to="/">monitor</Link>, or give a flow a schedule.
                </>
              )}
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
