import { useQuery } from "@tanstack/react-query";
import { Plug, SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { same, type Schemas } from "../api/client";
import { browse, outline, tables } from "../api/queries";
import { Link, useParam } from "../shell/router";
import { Field, SearchBox, Select } from "../ui/controls";
import { compact, count, matching } from "../ui/format";
import { List, grow, type Column } from "../ui/List";
import { Empty, Loaded, Notice } from "../ui/states";
import { Dash } from "../ui/time";
import { Inspector, OwnFields } from "./Inspector";
import { ObjectSettings } from "./ObjectSettings";
import { useEditing } from "./useDraft";
import { asList, asMap, asTexts, put, textOf, type Value } from "./value";

type Offered = Pick<Schemas["SourceObject"], "name"> & Partial<Schemas["SourceObject"]>;

const nameOf = (object: Value) => textOf(asMap(object, "name").name);

const fits = (pattern: string, name: string) =>
  new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*")}$`, "is").test(name);

/** A source that is left out stands for the local tables. */
const local = "(local tables)";

export function ReplicationEditor() {
  const { space, value, set, connectionTypes } = useEditing();
  const source = asMap(value.source);
  const [connection, container] = [textOf(source.connection), textOf(source.container)];
  const connections = useQuery(outline).data?.entries.filter((entry) =>
    connectionTypes.some((type) => type.source && same(type.name, entry.type ?? "")),
  );
  const containers = useQuery(browse(connection, "")).data?.containers ?? [];
  const listing = useQuery(browse(connection, container || (containers[0] ?? "")));
  const stored = useQuery(tables).data?.filter((table) => table.space === space && table.columns.length > 0);
  const [chosen, choose] = useParam("object");
  const objects = asList(value.objects);
  const at = objects.findIndex((object) => nameOf(object) === chosen);
  const setConnection = (connection: string) =>
    set(connection === local ? put(value, "source", undefined) : put(value, "source", { connection }));
  return (
    <>
      <div className="main">
        <div className="row inset sources">
          <Field label="Source">
            {(ids) => (
              <Select
                {...ids}
                value={value.source ? connection : local}
                onChange={setConnection}
                options={[...(connections ?? []).map((entry) => entry.name), local]}
              />
            )}
          </Field>
          {(containers.length > 0 || container) && (
            <Field label="Container">
              {(ids) => (
                <Select
                  {...ids}
                  value={container}
                  onChange={(name) => set(put(value, "source", put(source, "container", name)))}
                  options={[["", "The default one"], ...containers]}
                />
              )}
            </Field>
          )}
        </div>
        {!value.source ? (
          <Checklist
            offered={(stored ?? []).map(({ name, key, rows }) => ({ name, key, estimated_rows: rows }))}
            chosen={chosen}
            choose={choose}
          />
        ) : !connection ? (
          <Empty icon={Plug} title="Choose a source">
            Its tables are then listed here. A new connection is made under <Link to="/build">Build</Link>.
          </Empty>
        ) : listing.error ? (
          <>
            <div className="inset">
              <Notice text={listing.error.message} />
            </div>
            <Checklist offered={[]} chosen={chosen} choose={choose} />
          </>
        ) : (
          <Loaded query={listing}>{({ objects }) => <Checklist offered={objects ?? []} chosen={chosen} choose={choose} />}</Loaded>
        )}
      </div>
      <Inspector part={at < 0 ? undefined : chosen} deselect={() => choose("")}>
        {at < 0 ? (
          <OwnFields show={["load_type", value.source ? "delta" : "target", "freshness"]} hide={["source", "objects"]} />
        ) : (
          <ObjectSettings
            key={chosen}
            connection={connection}
            container={container}
            object={objects[at]!}
            onChange={(object) => set(put(value, "objects", objects.with(at, object)))}
          />
        )}
      </Inspector>
    </>
  );
}

/** The source's objects, ticked where the flow has them by name or through a pattern. */
function Checklist({ offered, chosen, choose }: { offered: Offered[]; chosen: string; choose: (name: string) => void }) {
  const { value, set } = useEditing();
  const [search, setSearch] = useState("");
  const objects = asList(value.objects);
  const named = useMemo(
    () => new Map(asList(value.objects).map((object) => [nameOf(object).toLowerCase(), asMap(object, "name")])),
    [value.objects],
  );
  const patterns = [...named.keys()].filter((name) => name.includes("*"));
  const excluded = asTexts(value.exclude_objects);
  const byPattern = (name: string) => patterns.some((pattern) => fits(pattern, name));
  const ticked = (name: string) => named.has(name.toLowerCase()) || (byPattern(name) && !excluded.some((pattern) => fits(pattern, name)));
  const tick = (names: string[], on: boolean) => {
    const changing = names.filter((name) => ticked(name) !== on);
    const others = (name: string) => !changing.some((changed) => same(changed, name));
    const listed = on
      ? [...objects, ...changing.filter((name) => !byPattern(name) || !excluded.includes(name))]
      : objects.filter((object) => others(nameOf(object)));
    const left = on
      ? excluded.filter(others)
      : [...excluded, ...changing.filter((name) => !name.includes("*") && byPattern(name) && !excluded.includes(name))];
    set(put(put(value, "objects", listed), "exclude_objects", left.length === excluded.length ? value.exclude_objects : left));
  };
  const known = new Set(offered.map(({ name }) => name.toLowerCase()));
  const all = [
    ...objects
      .map(nameOf)
      .filter((name) => !known.has(name.toLowerCase()))
      .map((name): Offered => ({ name })),
    ...offered,
  ];
  const rows = all.filter(matching(search, (row) => row.name));
  const box = (label: string, names: string[]) => (
    <input
      type="checkbox"
      aria-label={label}
      checked={names.length > 0 && names.every(ticked)}
      onChange={(event) => tick(names, event.target.checked)}
    />
  );
  const columns: Column<Offered>[] = [
    {
      title: "Copy",
      width: 44,
      head: box(
        "All listed objects",
        rows.map((row) => row.name),
      ),
      cell: (row) => box(row.name, [row.name]),
    },
    {
      title: "Object",
      width: grow(160),
      cell(row) {
        const own = named.get(row.name.toLowerCase());
        if (!own)
          return (
            <span title={row.problem} className={row.problem && "bad"}>
              {row.name}
            </span>
          );
        return (
          <span className="row">
            <button className="link clip" onClick={() => choose(textOf(own.name))}>
              {row.name}
            </button>
            {Object.keys(own)
              .slice(1, 4)
              .map((key) => (
                <span key={key} className="pill idle">
                  {key}
                </span>
              ))}
          </span>
        );
      },
    },
    {
      title: "Key",
      width: grow(120),
      cell: ({ key }) => (key?.length === 0 ? <span className="warn">None</span> : <span className="muted">{key?.join(", ")}</span>),
    },
    { title: "Delta methods", width: 210, cell: (row) => <span className="muted">{row.problem ?? row.delta_methods?.join(", ")}</span> },
    { title: "Rows", width: 80, right: true, cell: ({ estimated_rows: n }) => (n ? compact(n) : <Dash />) },
  ];
  return (
    <>
      <div className="row toolbar">
        <SearchBox label="Filter objects" value={search} onChange={setSearch} />
        <small>
          {count(all.filter((row) => ticked(row.name)).length)} of {count(all.length)} ticked. Choose a ticked one to set its filter and
          columns.
        </small>
      </div>
      {rows.length > 0 ? (
        <List
          label="Objects of the source"
          columns={columns}
          rows={rows}
          keyOf={(row) => row.name}
          selected={(row) => same(row.name, chosen)}
        />
      ) : (
        <Empty icon={SearchX} title="No objects" />
      )}
    </>
  );
}
