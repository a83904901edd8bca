import { useQuery } from "@tanstack/react-query";
import { ListTree, Trash2 } from "lucide-react";
import { useMemo, useState } from "react";
import { idOf } from "../api/client";
import { objects, outline } from "../api/queries";
import Canvas, { type Editing } from "../graph/Canvas";
import { Button } from "../ui/controls";
import { words } from "../ui/format";
import { Empty } from "../ui/states";
import { choreOf, chores, connect, idsOf, repoint, taskBoxes, tasksOf, waitKeys, wiresOf } from "./chain";
import { Fields } from "./Fields";
import { structAt } from "./grammar";
import { Inspector, OwnFields } from "./Inspector";
import { Palette, bySpace } from "./Palette";
import { useEditing } from "./useDraft";
import { asList, isMap, put, shortened, unique, type Mapping } from "./value";

export function ChainEditor() {
  const { schema, space, name, value, set } = useEditing();
  const entries = useQuery(outline).data?.entries;
  const tasks = useMemo(() => tasksOf(value), [value]);
  const ids = idsOf(tasks);
  const boxes = useMemo(() => [...new Map(taskBoxes(tasks, entries ?? []).map((box) => [box.id, box])).values()], [tasks, entries]);
  const wires = useMemo(() => wiresOf(tasks), [tasks]);
  const [at, select] = useState(-1);
  const task = tasks[at];

  // A task that the files give as a bare name stays one while it has nothing else.
  const bare = new Set(asList(value.tasks).filter((item) => !isMap(item)));
  const setTasks = (next: Mapping[]) =>
    set(
      put(
        value,
        "tasks",
        next.map((task) => (bare.has(task.run as string) ? shortened(task, "run") : task)),
      ),
    );
  const changeTask = (id: string, change: (task: Mapping) => Mapping) =>
    setTasks(tasks.map((task, i) => (ids[i] === id ? change(task) : task)));
  const editing: Editing = {
    connect: (wire) => changeTask(wire.to, (task) => connect(task, wire)),
    disconnect: ({ from, to, port }) => changeTask(to, (task) => repoint(task, ids, from, undefined, port)),
    remove(id) {
      setTasks(tasks.filter((_, i) => ids[i] !== id).map((task) => repoint(task, ids, id)));
      select(-1);
    },
    add(item, after) {
      const [kind = "", run = ""] = item.split(/:(.*)/s);
      const id = unique(run || kind, ids);
      const added: Mapping = run ? { ...(id !== run && { id }), run } : { id, [kind]: {} };
      setTasks([...tasks, after ? connect(added, { from: after, to: id, port: "success" }) : added]);
      select(tasks.length);
      return id;
    },
  };
  const edit = (changed: Mapping) => {
    const next = tasks.with(at, changed);
    const id = idsOf(next)[at];
    setTasks(id === ids[at] ? next : next.map((other) => repoint(other, ids, ids[at]!, id)));
  };
  const statuses = useQuery(objects).data;
  const runnable = useMemo(
    () => bySpace("Run", statuses?.filter((o) => idOf(o) !== idOf({ space, name })) ?? [], space, "run"),
    [statuses, space, name],
  );
  const does = (task && choreOf(task)) ?? "run";
  return (
    <>
      <Palette
        add={(item) => editing.add(item, ids[at])}
        groups={{
          Tasks: Object.entries(chores).map(([id, icon]) => ({ id, icon, label: words(id), kind: "task_chain" })),
          ...runnable,
        }}
      />
      <div className="main">
        <Canvas label="Tasks" boxes={boxes} wires={wires} selected={ids[at]} onSelect={(id) => select(ids.indexOf(id))} editing={editing} />
        {tasks.length === 0 ? (
          <div className="over">
            <Empty icon={ListTree} title="Drag flows here">
              Then draw from a task's green port to what follows its success, and from its red port to what follows an error.
            </Empty>
          </div>
        ) : (
          <p className="legend">
            <i className="good" /> success <i className="idle" /> either <i className="bad" /> error
          </p>
        )}
      </div>
      <Inspector part={ids[at]} deselect={() => select(-1)}>
        {task ? (
          <div key={at} className="stack">
            <Fields
              struct={structAt(schema, "task_chains", "tasks")}
              value={task}
              onChange={edit}
              show={does === "run" ? ["run", "after"] : ["id", does, "after", "after_error"]}
              keep={[does]}
              hide={["run", ...Object.keys(chores)].filter((key) => key !== does)}
              offers={{
                run: Object.values(runnable)
                  .flat()
                  .map((item) => item.label),
                ...Object.fromEntries(waitKeys.map((key) => [key, ids.toSpliced(at, 1)])),
              }}
            />
            <Button icon={Trash2} onClick={() => editing.remove(ids[at]!)}>
              Remove the task
            </Button>
          </div>
        ) : (
          <OwnFields show={["alerts"]} hide={["tasks"]} />
        )}
      </Inspector>
    </>
  );
}
