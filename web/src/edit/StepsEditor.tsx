import { useQuery } from "@tanstack/react-query";
import { Trash2, Workflow } from "lucide-react";
import { useMemo, useState } from "react";
import { nameOf, qualified, same } from "../api/client";
import { browse, lineage } from "../api/queries";
import Canvas, { type Editing } from "../graph/Canvas";
import { reach } from "../graph/layout";
import { useParam } from "../shell/router";
import { Button, TextField } from "../ui/controls";
import { Empty } from "../ui/states";
import { Fields } from "./Fields";
import { structAt } from "./grammar";
import { Inspector, OwnFields } from "./Inspector";
import { Palette, bySpace } from "./Palette";
import { Preview, usePreview, type Request } from "./Preview";
import { connect, inputKey, kindOf, repoint, stepBoxes, stepKinds, stepsOf, wiresOf, type Steps } from "./steps";
import { useEditing } from "./useDraft";
import { put, renameKey, textOf, unique, type Mapping } from "./value";

const paletteOrder = ["filter", "select", "join", "union", "aggregate", "deduplicate", "sql", "python", "connection"];

const mapSteps = (steps: Steps, change: (step: Mapping, name: string) => Mapping) =>
  Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, change(step, name)]));

export function StepsEditor() {
  const { kind, space, value, scripts, set } = useEditing();
  const steps = useMemo(() => stepsOf(value), [value]);
  const boxes = useMemo(() => stepBoxes(steps), [steps]);
  const wires = useMemo(() => wiresOf(steps, scripts), [steps, scripts]);
  const [chosen, select] = useParam("step");
  const selected = Object.hasOwn(steps, chosen) ? chosen : undefined;
  const setSteps = (next: Mapping) => set(put(value, "steps", next, true));
  const editing: Editing = {
    connect: ({ from, to }) => setSteps({ ...steps, [to]: connect(steps[to]!, from) }),
    disconnect: ({ from, to }) => setSteps({ ...steps, [to]: repoint(steps[to]!, from) }),
    remove: (name) =>
      setSteps(
        put(
          mapSteps(steps, (step) => repoint(step, name)),
          name,
          undefined,
        ),
      ),
    add(item, after) {
      const [key = "", table = ""] = item.split(/:(.*)/s);
      const name = unique(table ? nameOf(table).name.toLowerCase() : stepKinds[key]!.name, Object.keys(steps));
      const step = table ? { table } : key === "sql" && after ? { sql: `select * from ${after}` } : stepKinds[key]!.start;
      setSteps({ ...steps, [name]: after && key !== "sql" ? connect(step, after) : step });
      select(name);
      return name;
    },
  };
  const nodes = useQuery(lineage).data?.nodes;
  const target = qualified(textOf(value.target), space);
  const tables = useMemo(
    () =>
      bySpace(
        "Tables",
        nodes?.filter((node) => ["table", "view", "remote_table"].includes(node.kind) && !same(node.id, target)) ?? [],
        space,
        "table",
      ),
    [nodes, target, space],
  );
  const { preview, run } = useStepPreview(selected);
  return (
    <>
      <Palette
        add={(item) => editing.add(item, selected)}
        groups={{
          Steps: paletteOrder.filter((key) => key !== "connection" || kind === "data_flow").map((id) => ({ id, ...stepKinds[id]!, kind })),
          ...tables,
        }}
      />
      <div className="main">
        <Canvas label="Steps" boxes={boxes} wires={wires} selected={selected} onSelect={select} editing={editing} />
        {boxes.length === 0 ? (
          <div className="over">
            <Empty icon={Workflow} title="Drag a table here">
              Then drop steps on it, or draw from one step's port to the next. The step that no other reads is the output.
            </Empty>
          </div>
        ) : (
          <Preview
            withSQL
            title={selected ?? "Output"}
            query={preview}
            run={run}
            idle="Preview runs the steps up to here, and shows the first rows. Nothing is written."
          />
        )}
      </div>
      <Inspector part={selected} deselect={() => select("")}>
        {selected ? (
          <div key={selected} className="stack">
            <StepSettings
              steps={steps}
              name={selected}
              setSteps={setSteps}
              select={select}
              tables={Object.values(tables)
                .flat()
                .map((table) => table.label)}
            />
            <Button icon={Trash2} onClick={() => editing.remove(selected)}>
              Remove the step
            </Button>
          </div>
        ) : (
          <OwnFields
            show={["target", ...(kind === "data_flow" ? ["write"] : []), "key", "freshness"]}
            hide={["steps", "sql", "sql_file"]}
            offers={{ key: preview.data?.columns.map((column) => column.name) }}
          />
        )}
      </Inspector>
    </>
  );
}

/** Previews a step as it is typed. One that would run Python or read a source waits to be asked. */
function useStepPreview(step?: string) {
  const { request, settled } = useEditing();
  const [asked, ask] = useState<typeof request>();
  const current = upTo(step, asked === request ? request : settled);
  const needed = Object.values(stepsOf(current.body.value));
  const local = needed.every((step) => !("python" in step || "connection" in step));
  const preview = usePreview(needed.length > 0 && (local || asked === request) ? current : undefined, step);
  return { preview, run: () => (preview.isFetched ? void preview.refetch() : ask(request)) };
}

/** Leaves out the steps that one does not need, so that it can be previewed while they are unfinished. */
function upTo(step: string | undefined, request: Request): Request {
  if (!step) return request;
  const { value, scripts } = request.body;
  const steps = stepsOf(value);
  const needed = reach(step, wiresOf(steps, scripts), "up");
  return {
    ...request,
    body: { ...request.body, value: { ...value, steps: Object.fromEntries(Object.entries(steps).filter(([name]) => needed.has(name))) } },
  };
}

interface SettingsProps {
  steps: Steps;
  name: string;
  tables: string[];
  setSteps: (steps: Mapping) => void;
  select: (name: string) => void;
}

function StepSettings({ steps, name, tables, setSteps, select }: SettingsProps) {
  const { schema, kind } = useEditing();
  const step = steps[name]!;
  const [typed, setTyped] = useState(name);
  const others = Object.keys(steps).filter((other) => other !== name);
  const rename = () => {
    const to = typed.trim() && unique(typed.trim(), others);
    if (!to || to === name) return setTyped(name);
    setSteps(
      renameKey(
        mapSteps(steps, (other) => repoint(other, name, to)),
        name,
        to,
      ),
    );
    select(to);
  };
  const listing = useQuery(browse(textOf(step.connection), textOf(step.container))).data;
  const key = "sql_file" in step ? "sql_file" : kindOf(step);
  const sources = ["table", "connection", "input", "join", "union", "sql", "sql_file"];
  const show = key === "sql_file" ? [key] : stepKinds[key]!.keys.filter((shown) => shown !== "input" || inputKey(step) === "input");
  return (
    <>
      <TextField label="Name" value={typed} onChange={setTyped} onBlur={rename} onKeyDown={(event) => event.key === "Enter" && rename()} />
      <Fields
        struct={structAt(schema, kind + "s", "steps")}
        value={step}
        onChange={(changed) => setSteps({ ...steps, [name]: changed })}
        show={show}
        keep={[key]}
        hide={sources.filter((source) => !show.includes(source) && !(source in step))}
        offers={{
          input: others,
          join: others,
          union: others,
          table: tables,
          container: listing?.containers,
          object: listing?.objects?.map((object) => object.name),
        }}
      />
    </>
  );
}
