import { Eraser, GitMerge, Globe, Mail, Shrink, Trash2, type LucideIcon } from "lucide-react";
import { idOf, nameOf, same, type Schemas } from "../api/client";
import type { Box, Port } from "../graph/Box";
import type { Wire } from "../graph/Canvas";
import { words } from "../ui/format";
import { kindName } from "../ui/kinds";
import { asList, asMap, asTexts, put, textOf, type Mapping } from "./value";

/** The tasks that run no object. */
export const chores: Record<string, LucideIcon> = {
  notify: Mail,
  api: Globe,
  purge_deleted: Eraser,
  delete_rows: Trash2,
  merge: GitMerge,
  optimize: Shrink,
};

const ports: Port[] = [
  { id: "success", label: "On success", tone: "good" },
  { id: "end", label: "However it ends", tone: "idle" },
  { id: "error", label: "On error", tone: "bad" },
];

/** The keys by which a task waits, each with the port that its wires leave from. */
const waits = { after: "success", after_any: "success", after_error: "error", after_end: "end" };

export const waitKeys = Object.keys(waits);

export const tasksOf = (chain: Mapping) => asList(chain.tasks).map((task) => asMap(task, "run"));

export const choreOf = (task: Mapping) => Object.keys(chores).find((key) => key in task);

/** Returns the tasks' ids as weir gives them: without one, the name that a task runs, or else its kind and a number. */
export function idsOf(tasks: Mapping[]) {
  const unnamed: Record<string, number> = {};
  return tasks.map((task) => {
    const own = textOf(task.id) || textOf(task.run);
    if (own) return own;
    const kind = choreOf(task) ?? "task";
    const n = (unnamed[kind] = (unnamed[kind] ?? 0) + 1);
    return n > 1 ? `${kind}_${n}` : kind;
  });
}

/** A task that runs SPACE.NAME also answers to NAME. */
const resolve = (ids: string[], typed: string) => ids.find((id) => same(id, typed)) ?? ids.find((id) => same(nameOf(id).name, typed));

export function wiresOf(tasks: Mapping[]): Wire[] {
  const ids = idsOf(tasks);
  return tasks.flatMap((task, i) =>
    Object.entries(waits).flatMap(([key, port]) =>
      asTexts(task[key])
        .flatMap((typed) => resolve(ids, typed) ?? [])
        .map((from) => ({ from, to: ids[i]!, port })),
    ),
  );
}

export function taskBoxes(tasks: Mapping[], entries: Schemas["Entry"][]): Box[] {
  const kinds = new Map(entries.flatMap((entry) => [entry.name, idOf(entry)].map((name) => [name.toLowerCase(), entry.kind])));
  return idsOf(tasks).map((id, i) => {
    const [task, chore] = [tasks[i]!, choreOf(tasks[i]!)];
    const kind = chore ? "task_chain" : (kinds.get(textOf(task.run).toLowerCase()) ?? "selection");
    const note = asList(task.after_any).length > 1 ? "After any of them" : chore ? words(chore) : kindName(kind);
    return { id, title: id, note, kind, icon: chore ? chores[chore] : undefined, ports };
  });
}

export function connect(task: Mapping, { from, port }: Wire) {
  const key = port === "success" ? (task.after_any ? "after_any" : "after") : `after_${port}`;
  return asTexts(task[key]).includes(from) ? task : put(task, key, [...asList(task[key]), from]);
}

/** Makes a task wait for another under a new id, or no longer, on one port or on all. */
export function repoint(task: Mapping, ids: string[], from: string, to?: string, port?: string) {
  for (const [key, leaves] of Object.entries(waits)) {
    const typed = asTexts(task[key]);
    if ((port ?? leaves) !== leaves || !typed.some((id) => resolve(ids, id) === from)) continue;
    task = put(
      task,
      key,
      typed.flatMap((id) => (resolve(ids, id) === from ? (to ?? []) : id)),
    );
  }
  return task;
}
