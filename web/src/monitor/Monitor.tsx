import { useQuery } from "@tanstack/react-query";
import { Activity, Plus, SearchX } from "lucide-react";
import { useMemo } from "react";
import { idOf, type ObjectStatus } from "../api/client";
import { usePolled } from "../api/polling";
import { objects, schedules } from "../api/queries";
import { useCan } from "../api/roles";
import { Link, path, useParam } from "../shell/router";
import { LinkButton, SearchBox, Select } from "../ui/controls";
import { count, describeSchedule, matching } from "../ui/format";
import { HeldUp, LagCell } from "../ui/freshness";
import { Named, kindName } from "../ui/kinds";
import { List, grouped, grow, type Column } from "../ui/List";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Changes, Status, type Tone } from "../ui/Status";
import { Ago, Dash, Elapsed } from "../ui/time";
import { Actions, troubleOf } from "./Actions";

const isIn =
  (...states: string[]) =>
  (o: ObjectStatus) =>
    states.includes(o.status);

const groups: { id: string; label: string; tone?: Tone; has: (o: ObjectStatus) => boolean }[] = [
  { id: "", label: "Flows and chains", has: () => true },
  // A continuous flow stays active when one of its objects fails.
  { id: "failing", label: "Failing", tone: "bad", has: (o) => isIn("failed", "retrying")(o) || !!troubleOf(o) },
  { id: "late", label: "Late or held up", tone: "warn", has: (o) => !!(o.late || o.held_up) },
  { id: "running", label: "Running or active", tone: "busy", has: isIn("running", "active") },
  { id: "paused", label: "Paused or stopped", tone: "warn", has: isIn("paused", "stopped") },
  { id: "new", label: "Not run yet", tone: "idle", has: isIn("not_deployed", "never_run") },
];

const inGroup = (id: string) => groups.find((group) => group.id === id)?.has ?? (() => true);

const columns: Column<ObjectStatus>[] = [
  {
    title: "Name",
    width: grow(190),
    cell: (o) => (
      <Named
        kind={o.kind}
        note={
          troubleOf(o) ? (
            <span className="bad" title={troubleOf(o)}>
              {troubleOf(o)}
            </span>
          ) : o.held_up ? (
            <HeldUp of={o} />
          ) : (
            kindName(o.kind)
          )
        }
      >
        <Link to={path(["objects", idOf(o)])}>{o.name}</Link>
      </Named>
    ),
  },
  { title: "State", width: 132, cell: (o) => <Status status={o.status} /> },
  {
    title: "Last run",
    width: 132,
    cell: ({ last_run: run }) =>
      run ? (
        <Link to={path(["runs", run.id])} className="plain">
          <Ago time={run.started_at} />
          <small className="clip">
            {run.ended_at ? "took" : "for"} <Elapsed run={run} />
          </small>
        </Link>
      ) : (
        <Dash />
      ),
  },
  { title: "Rows changed", width: 190, right: true, cell: (o) => <Changes rows={o.last_run?.rows} /> },
  { title: "Lag", width: 128, right: true, cell: (o) => <LagCell of={o} /> },
  { title: "Next run", width: 92, right: true, cell: (o) => <NextRun object={o} /> },
  { title: "Actions", head: "", width: 146, right: true, cell: (o) => <Actions object={o} small /> },
];

function NextRun({ object: o }: { object: ObjectStatus }) {
  const schedule = useQuery({ ...schedules, staleTime: 10_000 }).data?.find((s) => idOf(s) === idOf(o));
  if (o.next_run || schedule?.status !== "active") return <Ago time={o.next_run} />;
  return <span title={describeSchedule(schedule)}>on events</span>;
}

export function Monitor() {
  usePolled(objects);
  return (
    <Page title="Monitor">
      <Loaded query={useQuery(objects)}>{(all) => (all.length > 0 ? <Board all={all} /> : <Nothing />)}</Loaded>
    </Page>
  );
}

function Board({ all }: { all: ObjectStatus[] }) {
  const [search, setSearch] = useParam("q");
  const [group, setGroup] = useParam("state");
  const [space, setSpace] = useParam("space");
  const [kind, setKind] = useParam("kind");
  const chosen = useMemo(
    () => all.filter((o) => (!space || o.space === space) && (!kind || o.kind === kind)).filter(matching(search, idOf)),
    [all, search, space, kind],
  );
  const rows = useMemo(() => grouped(chosen.filter(inGroup(group)), (o) => o.space), [chosen, group]);
  const distinct = (key: "space" | "kind") => [...new Set(all.map((o) => o[key]))];
  return (
    <>
      <div className="tiles" role="group" aria-label="State">
        {groups.map(({ id, label, tone, has }) => {
          const members = chosen.filter(has).length;
          return (
            <button key={id} aria-pressed={id === group} onClick={() => setGroup(id)}>
              <span>{label}</span>
              <b className={members ? tone : "faint"}>{count(members)}</b>
            </button>
          );
        })}
      </div>
      <div className="row">
        <SearchBox label="Filter by name" value={search} onChange={setSearch} />
        <Select aria-label="Space" value={space} onChange={setSpace} options={[["", "All spaces"], ...distinct("space")]} />
        <Select
          aria-label="Kind"
          value={kind}
          onChange={setKind}
          options={[["", "All kinds"], ...distinct("kind").map((k): [string, string] => [k, kindName(k)])]}
        />
      </div>
      {rows.length > 0 ? (
        <List label="Flows and chains" className="card" columns={columns} rows={rows} keyOf={idOf} height={52} />
      ) : (
        <Empty icon={SearchX} title="Nothing matches" action={<LinkButton to="/">Show all</LinkButton>} />
      )}
    </>
  );
}

function Nothing() {
  const builds = useCan()("modeler");
  return (
    <Empty
      icon={Activity}
      title="No flows yet"
      action={
        builds && (
          <LinkButton to="/build" look="primary" icon={Plus}>
            Start building
          </LinkButton>
        )
      }
    >
      {builds
        ? "Connect a source, tick the tables to copy, and watch them arrive here."
        : "Your spaces have no flows. Ask an administrator for a role in another space."}
    </Empty>
  );
}
