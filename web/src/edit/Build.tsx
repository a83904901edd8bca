import { useQuery } from "@tanstack/react-query";
import { Blocks, Plus, SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { idOf, type Schemas } from "../api/client";
import { outline } from "../api/queries";
import { allSpaces, useCan } from "../api/roles";
import { Link, navigate, path, useParam } from "../shell/router";
import { SearchBox, TextField } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { matching } from "../ui/format";
import { KindIcon, Named, iconOf, kindName } from "../ui/kinds";
import { List, grouped, grow, type Column } from "../ui/List";
import { Menu } from "../ui/Menu";
import { Page } from "../ui/Page";
import { Empty, Loaded, Notice } from "../ui/states";
import { templates } from "./templates";

type Entry = Schemas["Entry"];
type Template = (typeof templates)[number];

const columns: Column<Entry>[] = [
  {
    title: "Name",
    width: grow(220),
    cell: (entry) => (
      <Named kind={entry.kind} note={entry.type ?? kindName(entry.kind)}>
        <Link to={path(["edit", entry.kind, idOf(entry)])}>{entry.name}</Link>
      </Named>
    ),
  },
  { title: "Description", width: "minmax(200px, 2fr)", cell: (entry) => <span className="muted">{entry.description}</span> },
  { title: "File", width: 220, cell: (entry) => <code>{entry.file}</code> },
];

export function Build() {
  const can = useCan();
  const query = useQuery({ ...outline, refetchOnMount: "always" });
  const [search, setSearch] = useParam("q");
  const [making, setMaking] = useState<Template>();
  const offered = templates.filter(({ kind }) => (kind === "connection" ? can("administrator", allSpaces) : can("modeler")));
  const rows = useMemo(() => {
    const entries = query.data?.entries.filter(
      matching(search, (entry) => `${idOf(entry)} ${kindName(entry.kind)} ${entry.description ?? ""}`),
    );
    return grouped(entries ?? [], (entry) => entry.space || "Connections");
  }, [query.data, search]);
  const actions = (
    <>
      <SearchBox label="Filter" value={search} onChange={setSearch} />
      <Menu
        label="New"
        icon={Plus}
        look="primary"
        items={offered.map((template) => ({ label: template.label, icon: iconOf(template.kind), act: () => setMaking(template) }))}
      />
    </>
  );
  return (
    <Page
      title="Build"
      note="What the project's files declare. Editors change those files, and a deploy puts them in force."
      actions={actions}
    >
      <Loaded query={query}>
        {({ entries, problems, spaces }) => (
          <>
            <Notice text={problems.join("\n")} />
            {rows.length > 0 && (
              <List
                label="Declarations"
                className="card"
                columns={columns}
                rows={rows}
                keyOf={(entry) => entry.kind + idOf(entry)}
                height={52}
              />
            )}
            {rows.length === 0 && entries.length > 0 && <Empty icon={SearchX} title="Nothing matches" />}
            {entries.every((entry) => !entry.space) && <Start offered={offered} connected={entries.length > 0} onChoose={setMaking} />}
            {making && (
              <NewDialog template={making} spaces={spaces.filter((space) => can("modeler", space))} close={() => setMaking(undefined)} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Start({ offered, connected, onChoose }: { offered: Template[]; connected: boolean; onChoose: (template: Template) => void }) {
  if (offered.length === 0)
    return (
      <Empty icon={Blocks} title="Your spaces are empty">
        It takes the modeler role to add to them.
      </Empty>
    );
  return (
    <section className="start">
      <h2>{connected ? "Next, copy some tables with a replication flow" : "Begin with a connection to your source"}</h2>
      <div>
        {offered.slice(0, 6).map((template) => (
          <button key={template.id} className="card" onClick={() => onChoose(template)}>
            <KindIcon kind={template.kind} />
            <strong>{template.label}</strong>
            <span className="muted">{template.about}</span>
          </button>
        ))}
      </div>
    </section>
  );
}

function NewDialog({ template, spaces, close }: { template: Template; spaces: string[]; close: () => void }) {
  const spaced = template.kind !== "connection";
  const [name, setName] = useState("");
  const [space, setSpace] = useState(spaced ? (spaces[0] ?? "") : "");
  const open = () => navigate(path(["edit", template.kind, idOf({ space: space.trim(), name: name.trim() })], { new: template.id }));
  const rule = { required: true, pattern: "\\s*[^.*+\\s][^.*+]*", title: "A name has no . * or +" };
  return (
    <FormDialog title={`New ${template.label.replace(/^./, (first) => first.toLowerCase())}`} verb="Continue" act={open} close={close}>
      <p className="muted">{template.about}</p>
      <TextField label="Name" placeholder={template.example} value={name} onChange={setName} {...rule} />
      {spaced && (
        <TextField
          label="Space"
          hint="Spaces group objects, and roles are given for them. A new name makes a new space."
          options={spaces}
          value={space}
          onChange={setSpace}
          {...rule}
        />
      )}
    </FormDialog>
  );
}
