import { useQuery } from "@tanstack/react-query";
import { Suspense, lazy, useMemo } from "react";
import type { Run, Schemas } from "../api/client";
import { declaration, outline } from "../api/queries";
import { taskBoxes, tasksOf, wiresOf } from "../edit/chain";
import { asMap } from "../edit/value";
import { Link, path, useParam } from "../shell/router";
import { duration, words } from "../ui/format";
import { List, grow, type Column } from "../ui/List";
import { Card } from "../ui/Page";
import { Loading, Notice } from "../ui/states";
import { Changes, Status, toneOf } from "../ui/Status";
import { elapsed, useClock } from "../ui/time";

const Canvas = lazy(() => import("../graph/Canvas"));

type Task = Schemas["TaskRun"];

/** A chain's run as a graph and as a timeline. Choosing a task narrows the log to it. */
export function ChainRun({ run }: { run: Run }) {
  const [chosen, choose] = useParam("task");
  const task = run.tasks?.find(({ id }) => id === chosen);
  return (
    <>
      <div className={run.kind === "task_chain" ? "pair" : undefined}>
        {run.kind === "task_chain" && <Graph run={run} chosen={chosen} choose={choose} />}
        <Timeline run={run} chosen={chosen} />
      </div>
      <Notice tone={task?.ignored ? "warn" : "bad"} text={task?.error && `${task.id}: ${task.error}`} />
    </>
  );
}

const noteOf = (task: Task) =>
  task.kept ? "Done in an earlier run" : task.duration_ms === undefined ? words(task.status) : duration(task.duration_ms);

function Graph({ run, chosen, choose }: { run: Run; chosen: string; choose: (id: string) => void }) {
  // A run does not record its tasks' order, so the wires are those that the files have now.
  const declared = useQuery(declaration(run.kind, run.space, run.name));
  const entries = useQuery(outline).data?.entries;
  const { boxes, wires } = useMemo(() => {
    const tasks = tasksOf(asMap(declared.data?.value));
    const known = new Map(taskBoxes(tasks, entries ?? []).map((box) => [box.id, box]));
    const boxes = (run.tasks ?? []).map((task) => ({
      id: task.id,
      title: task.id,
      kind: "task_chain",
      ...known.get(task.id),
      note: noteOf(task),
      status: task.status,
    }));
    const ran = new Set(boxes.map((box) => box.id));
    return { boxes, wires: wiresOf(tasks).filter((wire) => ran.has(wire.from) && ran.has(wire.to)) };
  }, [declared.data, entries, run.tasks]);
  return (
    <Card title="Tasks" className="tall">
      <Suspense fallback={<Loading />}>
        {declared.isPending ? <Loading /> : <Canvas label="Tasks" boxes={boxes} wires={wires} selected={chosen} onSelect={choose} />}
      </Suspense>
    </Card>
  );
}

function Timeline({ run, chosen }: { run: Run; chosen: string }) {
  const total = Math.max(
    useClock((now) => elapsed(run, now)),
    1,
  );
  const bar = (task: Task) => {
    if (!task.started_at || task.kept) return <small>{noteOf(task)}</small>;
    const start = Math.max(Date.parse(task.started_at) - Date.parse(run.started_at), 0);
    const length = task.status === "running" ? total - start : (task.duration_ms ?? 0);
    return (
      <div className="track" title={`Started after ${duration(start)}, and took ${duration(length)}`}>
        <div
          className={toneOf(task.status)}
          style={{ marginLeft: `${Math.min((start / total) * 100, 98)}%`, width: `${(length / total) * 100}%` }}
        />
      </div>
    );
  };
  const columns: Column<Task>[] = [
    {
      title: "Task",
      width: 190,
      cell: (task) => (
        <span className="row">
          <Status status={task.status} bare />
          <span className="clip">{task.run ? <Link to={path(["runs", task.run])}>{task.id}</Link> : task.id}</span>
        </span>
      ),
    },
    {
      title: "Time",
      head: (
        <span className="row apart">
          <span>0</span>
          {duration(total)}
        </span>
      ),
      width: grow(120),
      cell: bar,
    },
    { title: "Rows changed", width: 140, right: true, cell: (task) => <Changes rows={task.rows} /> },
  ];
  return (
    <Card title="Timeline" className="tall">
      <List label="Timeline" columns={columns} rows={run.tasks ?? []} keyOf={(task) => task.id} selected={(task) => task.id === chosen} />
    </Card>
  );
}
