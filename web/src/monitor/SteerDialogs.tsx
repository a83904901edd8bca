import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { about, answer, api, idOf, type ObjectStatus, type Schemas } from "../api/client";
import { declaration, showsError } from "../api/queries";
import { asMap, textOf } from "../edit/value";
import { navigate, path } from "../shell/router";
import { Button, Checkbox, TextField } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/Dialog";
import { count, plural } from "../ui/format";
import { Notice } from "../ui/states";
import * as steer from "./steer";

export interface SteerProps {
  object: ObjectStatus;
  close: () => void;
}

const useDeclared = (o: ObjectStatus) => asMap(useQuery(declaration(o.kind, o.space, o.name)).data?.value);

export function RunDialog({ object, close }: SteerProps) {
  const defaults = asMap(useDeclared(object).parameters);
  const [parameters, setParameters] = useState<Record<string, string>>({});
  const [simulate, setSimulate] = useState(false);
  const start = async () => navigate(path(["runs", (await steer.run(idOf(object), { parameters, simulate })).id]));
  return (
    <FormDialog title={`Run ${object.name}`} verb="Run" act={start} close={close}>
      {Object.entries(defaults).map(([name, value]) => (
        <TextField
          key={name}
          label={name}
          value={parameters[name] ?? textOf(value)}
          onChange={(text) => setParameters({ ...parameters, [name]: text })}
        />
      ))}
      {Object.keys(defaults).length === 0 && <p className="muted">It has no parameters.</p>}
      {object.kind !== "task_chain" && (
        <Checkbox value={simulate} onChange={setSimulate}>
          Simulate: report what would change, and write nothing
        </Checkbox>
      )}
    </FormDialog>
  );
}

export function ReloadDialog({ object, part, close }: SteerProps & { part?: string }) {
  const [later, setLater] = useState(false);
  const [lossy, setLossy] = useState(false);
  const reload = () => steer.reload(idOf(object), { object: part, next_run: later, allow_data_loss: lossy });
  return (
    <FormDialog title={`Reload ${part ?? object.name}`} verb="Reload" act={reload} close={close}>
      <p>Everything is read again. Readers see the old rows until the new ones are whole, and only rows that differ count as changed.</p>
      <Checkbox value={later} onChange={setLater}>
        Leave it to the next run
      </Checkbox>
      {object.objects && (
        <Checkbox value={lossy} onChange={setLossy}>
          Let go of values that the source no longer has
        </Checkbox>
      )}
    </FormDialog>
  );
}

export function StopDialog({ object, close }: SteerProps) {
  return (
    <FormDialog title={`Stop ${object.name}?`} verb="Stop the flow" danger act={() => steer.stop(idOf(object))} close={close}>
      <p>
        This removes the flow's capture from the source. The data stays, but the next run has to load everything again. To go on later from
        where it is, pause it instead.
      </p>
    </FormDialog>
  );
}

const settings = [
  ["threads", "source", "Source threads", "Partitions read at once in an initial load."],
  ["threads", "target", "Target threads", "Partitions written at once in an initial load."],
  ["threads", "delta", "Delta threads", "Objects whose changes are worked on at once."],
  ["delta", "interval", "Delta interval", "The pause between deltas, such as 5m. 0s takes changes as they arrive."],
] as const;

export function SettingsDialog({ object, close }: SteerProps) {
  const declared = useDeclared(object);
  const [values, setValues] = useState<Record<string, string>>({});
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
  return (
    <FormDialog
      title={`Run settings of ${object.name}`}
      verb="Apply"
      disabled={Object.keys(given).length === 0}
      act={() => steer.set(idOf(object), given)}
      close={close}
    >
      <p>These apply at once, without a deploy, and hold until the files change theirs. An empty one stays as it is.</p>
      {settings.map(([outer, inner, label, hint]) => {
        const [key, inFiles] = [`${outer}.${inner}`, textOf(asMap(declared[outer])[inner])];
        if (outer === "delta" && !inFiles && declared.access !== "real_time") return null;
        return (
          <TextField
            key={key}
            label={label}
            hint={hint}
            placeholder={inFiles && `${inFiles} in the files`}
            value={values[key] ?? ""}
            onChange={(text) => setValues({ ...values, [key]: text })}
          />
        );
      })}
    </FormDialog>
  );
}

function verdict(table: Schemas["Comparison"]) {
  const differences = (["missing", "extra", "different"] as const)
    .filter((kind) => table[kind])
    .map((kind) => `${count(table[kind])} ${kind}`);
  const sound = table.kept ? `has the ${plural(table.rows, "row")} that it should` : `equal, with ${plural(table.rows, "row")}`;
  const kept = table.kept ? [`kept: ${plural(table.kept, "row")} that only the target has, which the flow is set to keep`] : [];
  const summary = table.error ?? (differences.join(", ") || sound);
  return {
    equal: !table.error && differences.length === 0,
    text: [`${table.target}: ${summary}`, ...(table.keys ?? []), ...kept, table.note ?? ""].join("\n").trim(),
  };
}

export function VerifyDialog({ object, close }: SteerProps) {
  const verify = useMutation({
    mutationFn: (repair: boolean) => answer(api.POST("/api/v1/objects/{name}/verify", { ...about(idOf(object)), body: { repair } })),
    ...showsError,
  });
  return (
    <Dialog title={`Verify ${object.name}`} close={close}>
      <p>Compares every row of the target with what it should hold. This reads the whole source.</p>
      {verify.data?.tables.map(verdict).map(({ equal, text }) => (
        <Notice key={text} tone={equal ? "good" : "warn"} text={text} />
      ))}
      <Notice tone="good" text={verify.data?.repaired ? "The differences are repaired." : ""} />
      <Notice text={verify.error?.message} />
      <footer>
        <span className="grow" />
        {verify.data && !verify.data.equal && !verify.data.repaired && <Button onClick={() => verify.mutate(true)}>Repair</Button>}
        <Button look="primary" busy={verify.isPending} onClick={() => verify.mutate(false)}>
          Compare
        </Button>
      </footer>
    </Dialog>
  );
}
