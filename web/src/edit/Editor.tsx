import { useQuery } from "@tanstack/react-query";
import { Activity, CalendarClock, Lock, Pencil, Rocket, Save, Trash2, Undo2 } from "lucide-react";
import { useState, type ComponentType } from "react";
import { Refusal, idOf, nameOf } from "../api/client";
import * as queries from "../api/queries";
import { allSpaces, useCan } from "../api/roles";
import { Definition } from "../monitor/ObjectPage";
import { navigate, path, useParam } from "../shell/router";
import { Code } from "../ui/Code";
import { Button, LinkButton, Segments, TextField } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { kindName } from "../ui/kinds";
import { Menu } from "../ui/Menu";
import { Page } from "../ui/Page";
import { useShortcut } from "../ui/shortcut";
import { Loaded, Notice } from "../ui/states";
import { ChainEditor } from "./ChainEditor";
import { ConnectionEditor } from "./ConnectionEditor";
import type { Grammar, Schema } from "./grammar";
import { FormEditor, ScriptEditor } from "./plainEditors";
import { ReplicationEditor } from "./ReplicationEditor";
import { ScheduleDialog } from "./ScheduleDialog";
import { StepsEditor } from "./StepsEditor";
import { templates } from "./templates";
import { Editing, useDraft, useEditing, type Opened } from "./useDraft";
import { put, type Mapping } from "./value";

export default function Editor({ kind, id }: { kind: string; id: string }) {
  const { space, name } = kind === "connection" ? { space: "", name: id } : nameOf(id);
  const can = useCan();
  if (kind === "connection" ? can("administrator", allSpaces) : can("modeler", space))
    return <Opening kind={kind} space={space} name={name} />;
  return (
    <Page
      title={name}
      kind={kind}
      note={kindName(kind)}
      badge={
        <span className="pill idle">
          <Lock /> Read only
        </span>
      }
    >
      <Definition kind={kind} space={space} name={name} />
    </Page>
  );
}

function Opening({ kind, space, name }: { kind: string; space: string; name: string }) {
  const [template] = useParam("new");
  const [loads, setLoads] = useState(0);
  const grammar = useQuery(queries.grammar);
  const read = useQuery({ ...queries.declaration(kind, space, name), enabled: !template, ...queries.once });
  const fresh = { kind, space, name, revision: "", scripts: {}, value: templates.find(({ id }) => id === template)?.value(name) };
  const reload = () => void read.refetch().then(() => setLoads(loads + 1));
  return (
    <Loaded query={grammar}>
      {({ schema, connection_keys, connection_types }) => (
        <Loaded<Opened> query={template ? { ...read, data: fresh } : read}>
          {(opened) => (
            <Workbench
              key={loads}
              opened={opened}
              schema={schema as Schema}
              connectionKeys={connection_keys}
              connectionTypes={connection_types}
              reload={reload}
            />
          )}
        </Loaded>
      )}
    </Loaded>
  );
}

function designerOf(kind: string, value: Mapping): ComponentType {
  if ("steps" in value) return StepsEditor;
  const special = {
    connection: ConnectionEditor,
    replication_flow: ReplicationEditor,
    task_chain: ChainEditor,
    table: FormEditor,
    remote_table: FormEditor,
  };
  return special[kind as keyof typeof special] ?? ScriptEditor;
}

function Workbench({
  opened,
  reload,
  ...grammar
}: Grammar & {
  opened: Opened;
  reload: () => void;
}) {
  const draft = useDraft(opened);
  const [view, setView] = useParam("view", "design");
  const { kind, space, name, unsaved, tried, save } = draft;
  const Designer = designerOf(kind, draft.value);
  useShortcut("s", () => unsaved && !save.isPending && save.mutate({}));
  const refusal =
    save.variables && Object.keys(save.variables).length === 0 && save.submittedAt > tried.dataUpdatedAt ? save.error : tried.error;
  return (
    <Editing value={{ ...draft, ...grammar }}>
      <Page
        flush
        title={name}
        kind={kind}
        badge={unsaved && <span className="pill warn">Not saved</span>}
        note={[kindName(kind) + (space && ` in ${space}`), tried.data?.file].filter(Boolean).join(" · ")}
        actions={
          <>
            <Segments
              label="View"
              value={view}
              onChange={setView}
              options={[
                ["design", "Design"],
                ["yaml", "YAML"],
              ]}
            />
            <Tools />
          </>
        }
      >
        <div className="stage">
          {view === "yaml" ? <Code fill label="YAML" language="yaml" value={tried.data?.yaml ?? ""} /> : <Designer />}
        </div>
        <div className="problems">
          {refusal ? (
            <Notice text={refusal.message}>
              {refusal instanceof Refusal && refusal.status === 409 && (
                <Button look="small" onClick={reload}>
                  Discard my changes and load it again
                </Button>
              )}
            </Notice>
          ) : (
            <Notice tone="warn" text={tried.data?.problems.join("\n")} />
          )}
        </div>
      </Page>
    </Editing>
  );
}

function Tools() {
  const { kind, space, name, value, set, isNew, unsaved, save, undo } = useEditing();
  const [dialog, setDialog] = useState<"schedule" | "rename" | "remove">();
  const close = () => setDialog(undefined);
  const runs =
    kind === "view"
      ? !!value.persist
      : kind === "remote_table"
        ? (value.access ?? "remote") !== "remote"
        : kind !== "connection" && kind !== "table";
  return (
    <>
      <Button icon={Undo2} title="Undo" disabled={!undo} onClick={undo} />
      {runs && (
        <Button icon={CalendarClock} onClick={() => setDialog("schedule")}>
          {value.schedule ? "Scheduled" : "Schedule"}
        </Button>
      )}
      {!unsaved && (
        <LinkButton icon={Rocket} to="/deploy">
          Deploy
        </LinkButton>
      )}
      <Button icon={Save} look="primary" disabled={!unsaved} busy={save.isPending} onClick={() => save.mutate({})}>
        Save
      </Button>
      <Menu
        label="More"
        items={
          isNew
            ? []
            : [
                runs && { label: "Show in the monitor", icon: Activity, act: () => navigate(path(["objects", idOf({ space, name })])) },
                { label: "Rename…", icon: Pencil, act: () => setDialog("rename") },
                { label: "Remove…", icon: Trash2, danger: true, act: () => setDialog("remove") },
              ]
        }
      />
      {dialog === "schedule" && (
        <ScheduleDialog schedule={value.schedule} onChange={(schedule) => set(put(value, "schedule", schedule))} close={close} />
      )}
      {dialog === "rename" && <RenameDialog close={close} />}
      {dialog === "remove" && (
        <FormDialog title={`Remove ${name}?`} verb="Remove" danger act={() => save.mutateAsync({ remove: true })} close={close}>
          <p>It is taken out of the project's files. The next deploy shows what that means for its data.</p>
        </FormDialog>
      )}
    </>
  );
}

function RenameDialog({ close }: { close: () => void }) {
  const { kind, space, name, value, save } = useEditing();
  const [rename, setRename] = useState(name);
  const act = async () => {
    // The name under which it is deployed lets it keep its rows, position and runs.
    const pending = (await queries.cache.fetchQuery(queries.plan)).changes.find((change) => idOf(change) === idOf({ space, name }))?.action;
    const deployed = kind !== "connection" && pending !== "create" && pending !== "rename";
    await save.mutateAsync({ rename, value: deployed ? put(value, "renamed_from", name) : value });
  };
  return (
    <FormDialog title={`Rename ${name}`} verb="Rename and save" disabled={rename === name} act={act} close={close}>
      <TextField label="Name" required value={rename} onChange={setRename} hint="It keeps its rows, position and runs." />
    </FormDialog>
  );
}
