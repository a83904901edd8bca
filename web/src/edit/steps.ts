import {
  Braces,
  Columns3,
  Combine,
  CopyMinus,
  Database,
  Filter,
  Merge,
  Sigma,
  SquareTerminal,
  Table2,
  type LucideIcon,
} from "lucide-react";
import { same } from "../api/client";
import type { Box } from "../graph/Box";
import type { Wire } from "../graph/Canvas";
import { asList, asMap, asTexts, put, textOf, type Mapping } from "./value";

interface StepKind {
  label: string;
  icon: LucideIcon;
  /** What a new step is called, and what it holds. */
  name: string;
  start: Mapping;
  /** The keys of its form. */
  keys: string[];
}

const python = "def transform(data):\n    return data\n";

/** The kinds of step by the key that makes one. A step with several such keys is of the first kind. */
export const stepKinds: Record<string, StepKind> = {
  python: { label: "Python", icon: Braces, name: "scripted", start: { python }, keys: ["input", "python"] },
  sql: { label: "SQL", icon: SquareTerminal, name: "queried", start: { sql: "" }, keys: ["sql"] },
  join: { label: "Join", icon: Merge, name: "joined", start: { join: [] }, keys: ["join", "type", "condition", "using"] },
  union: { label: "Union", icon: Combine, name: "united", start: { union: [] }, keys: ["union"] },
  aggregate: { label: "Aggregate", icon: Sigma, name: "totals", start: { aggregate: [] }, keys: ["input", "group_by", "aggregate"] },
  deduplicate: {
    label: "Deduplicate",
    icon: CopyMinus,
    name: "latest",
    start: { deduplicate: [] },
    keys: ["input", "deduplicate", "order_by"],
  },
  table: { label: "Table", icon: Table2, name: "source", start: { table: "" }, keys: ["table"] },
  connection: {
    label: "Source object",
    icon: Database,
    name: "remote",
    start: { connection: "" },
    keys: ["connection", "container", "object"],
  },
  select: { label: "Select", icon: Columns3, name: "selected", start: { select: [] }, keys: ["input", "select"] },
  filter: { label: "Filter", icon: Filter, name: "filtered", start: { filter: "" }, keys: ["input", "filter"] },
};

export const stepsOf = (flow: Mapping) => Object.fromEntries(Object.entries(asMap(flow.steps)).map(([name, step]) => [name, asMap(step)]));

export type Steps = ReturnType<typeof stepsOf>;

export const kindOf = (step: Mapping) => ("sql_file" in step ? "sql" : (Object.keys(stepKinds).find((key) => key in step) ?? "filter"));

/** Returns the key that names a step's inputs, unless it reads something else. */
export const inputKey = (step: Mapping) =>
  "table" in step || "connection" in step ? undefined : (["join", "union"].find((key) => key in step) ?? "input");

export function wiresOf(steps: Steps, scripts: Record<string, string>): Wire[] {
  const names = Object.keys(steps);
  return Object.entries(steps).flatMap(([to, step]) => {
    const sql = textOf(step.sql) || (scripts[textOf(step.sql_file)] ?? "");
    const inSQL = [...sql.matchAll(/(?:\bfrom|\bjoin|,)\s+"?([\p{L}\d_]+)"?(?![.(\p{L}\d_])/giu)].map((match) => match[1]!);
    const typed = [...asTexts(step[inputKey(step) ?? ""]), ...inSQL];
    return names.filter((from) => from !== to && typed.some((name) => same(name, from))).map((from) => ({ from, to }));
  });
}

export function stepBoxes(steps: Steps): Box[] {
  return Object.entries(steps).map(([id, step]) => {
    const key = kindOf(step);
    const { label, icon } = stepKinds[key]!;
    const detail = textOf(step.table ?? step.object ?? step.type ?? (key === "filter" ? step.filter : ""));
    return {
      id,
      title: id,
      note: detail ? `${label}: ${detail}` : label,
      kind: inputKey(step) ? "transformation_flow" : "table",
      icon,
      first: !inputKey(step),
    };
  });
}

/** Gives a step an input. A join that has both of its own lets go of the second. */
export function connect(step: Mapping, from: string) {
  const key = inputKey(step);
  if (!key || asTexts(step[key]).includes(from)) return step;
  return put(step, key, key === "input" ? from : [...asList(step[key]).slice(0, key === "join" ? 1 : undefined), from]);
}

/** Makes a step read another under a new name, or no longer. */
export function repoint(step: Mapping, from: string, to?: string) {
  const key = inputKey(step) ?? "";
  if (!asTexts(step[key]).some((name) => same(name, from))) return step;
  const inputs = asTexts(step[key]).flatMap((name) => (same(name, from) ? (to ?? []) : name));
  return key === "input" ? put(step, key, inputs[0]) : put(step, key, inputs, true);
}
