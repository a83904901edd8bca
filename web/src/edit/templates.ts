import type { Mapping } from "./value";

interface Template {
  id: string;
  kind: string;
  label: string;
  about: string;
  example: string;
  value: (name: string) => Mapping;
}

const targetOf = (flow: string) => (/^[a-z]{2}_./i.test(flow) ? flow.slice(3) : `${flow}_RESULT`);

/** What can be made, and how each begins. */
export const templates: Template[] = [
  {
    id: "connection",
    kind: "connection",
    label: "Connection",
    about: "A system that flows read or write, or that alerts go to.",
    example: "ERP",
    value: () => ({ type: "postgres" }),
  },
  {
    id: "replication",
    kind: "replication_flow",
    label: "Replication flow",
    about: "Copies a source's tables, and then their changes.",
    example: "RF_SALES",
    value: () => ({ source: {} }),
  },
  {
    id: "steps",
    kind: "transformation_flow",
    label: "Transformation by steps",
    about: "Keeps a table equal to steps that you join on a canvas.",
    example: "TF_ORDERS",
    value: (name) => ({ target: targetOf(name), steps: {} }),
  },
  {
    id: "sql",
    kind: "transformation_flow",
    label: "Transformation in SQL",
    about: "Keeps a table equal to a query.",
    example: "TF_ORDERS",
    value: (name) => ({ target: targetOf(name) }),
  },
  {
    id: "data",
    kind: "data_flow",
    label: "Data flow",
    about: "Reads from anywhere, runs steps and Python, and writes anywhere.",
    example: "DF_ORDERS",
    value: (name) => ({ target: targetOf(name), write: "replace", steps: {} }),
  },
  {
    id: "chain",
    kind: "task_chain",
    label: "Task chain",
    about: "Runs flows in order, on a schedule, with branches for errors.",
    example: "TC_NIGHTLY",
    value: () => ({}),
  },
  { id: "view", kind: "view", label: "View", about: "A named query, which can be persisted.", example: "V_ORDERS", value: () => ({}) },
  {
    id: "remote",
    kind: "remote_table",
    label: "Remote table",
    about: "A source's table under a local name, live or as a copy.",
    example: "STOCK",
    value: () => ({}),
  },
  {
    id: "procedure",
    kind: "procedure",
    label: "Procedure",
    about: "Statements that run as one transaction.",
    example: "SP_CLOSE",
    value: () => ({}),
  },
  {
    id: "table",
    kind: "table",
    label: "Table",
    about: "Settings for a flow's target, or an open table.",
    example: "CUSTOMER",
    value: () => ({}),
  },
];
