import { useMutation } from "@tanstack/react-query";
import { Pause, Play, RefreshCw, Table2 } from "lucide-react";
import { useState } from "react";
import { idOf, qualified, type ObjectStatus, type Schemas } from "../api/client";
import { useCan } from "../api/roles";
import { useStored } from "../data/stored";
import { navigate, path, useParam } from "../shell/router";
import { SearchBox } from "../ui/controls";
import { bytes, count, duration, matching, words } from "../ui/format";
import { Lag } from "../ui/freshness";
import { List, grow, type Column } from "../ui/List";
import { Menu } from "../ui/Menu";
import { Card } from "../ui/Page";
import { Notice } from "../ui/states";
import { Changes, Status } from "../ui/Status";
import * as steer from "./steer";
import { ReloadDialog } from "./SteerDialogs";

type Part = Schemas["ObjectRun"];

const effort: Column<Pick<Part, "bytes" | "source_ms" | "target_ms">>[] = [
  { title: "Size", width: 90, right: true, cell: (part) => bytes(part.bytes) },
  { title: "Reading", width: 100, right: true, cell: (part) => duration(part.source_ms) },
  { title: "Writing", width: 100, right: true, cell: (part) => duration(part.target_ms) },
];

const partitionColumns: Column<Schemas["PartitionRun"]>[] = [
  { title: "Partition", width: grow(100), cell: (partition) => partition.number },
  { title: "State", width: 130, cell: (partition) => <Status status={partition.status} /> },
  { title: "Rows", width: 110, right: true, cell: (partition) => count(partition.rows) },
  ...effort,
];

/** A replication flow's objects, and the partitions of the chosen one. With the flow's status, they can be steered. */
export function ReplicatedObjects({ objects, space, flow }: { objects: Part[]; space: string; flow?: ObjectStatus }) {
  const [search, setSearch] = useState("");
  const [target, setTarget] = useParam("object");
  const chosen = objects.find((part) => part.target === target);
  const columns: Column<Part>[] = [
    {
      title: "Object",
      width: grow(140),
      cell: (part) => (
        <button className="link clip" onClick={() => setTarget(part === chosen ? "" : part.target)} aria-expanded={part === chosen}>
          {part.name}
          {part.target !== part.name && <span className="muted"> → {part.target}</span>}
        </button>
      ),
    },
    { title: "State", width: 130, cell: (part) => <Status status={part.status} /> },
    ...(flow ? [{ title: "Lag", width: 96, right: true, cell: (part: Part) => <Lag of={part} /> }] : []),
    { title: "Load", width: "minmax(120px, 150px)", cell: (part) => <Load part={part} /> },
    { title: "Rows read", width: 100, right: true, cell: (part) => count(part.rows.read) },
    { title: "Rows changed", width: 160, right: true, cell: (part) => <Changes rows={part.rows} /> },
    ...effort,
    { title: "Actions", head: "", width: 52, right: true, cell: (part) => <PartMenu part={part} space={space} flow={flow} /> },
  ];
  return (
    <>
      <Card title="Objects" tools={objects.length > 8 && <SearchBox label="Filter objects" value={search} onChange={setSearch} />}>
        <List
          label="Objects"
          className="short"
          columns={columns}
          rows={objects.filter(matching(search, (part) => part.name))}
          keyOf={(part) => part.target}
          selected={(part) => part === chosen}
        />
      </Card>
      <Notice text={chosen?.error} />
      {chosen && (
        <Card title={`Partitions of ${chosen.name}`} tools={<small>in its last full load</small>}>
          {chosen.partitions?.length ? (
            <List label="Partitions" className="short" columns={partitionColumns} rows={chosen.partitions} height={36} />
          ) : (
            <p className="inset muted">It has had no full load here.</p>
          )}
        </Card>
      )}
    </>
  );
}

function Load({ part }: { part: Part }) {
  if (part.status === "running" && part.load === "initial" && part.expected_rows) {
    return <progress aria-label="Initial load" value={part.rows.read} max={part.expected_rows} />;
  }
  if (!part.load) return <span className="muted">Next: {part.next_load}</span>;
  return (
    <>
      {words(part.load)}
      {part.next_load !== part.load && <span className="muted">, then {part.next_load}</span>}
    </>
  );
}

function PartMenu({ part, space, flow }: { part: Part; space: string; flow?: ObjectStatus }) {
  const steers = useCan()("integrator", space) && flow;
  const [reloading, setReloading] = useState(false);
  const stored = useStored(qualified(part.target, space));
  const paused = part.status === "paused";
  const toggle = useMutation({ mutationFn: () => (paused ? steer.resume : steer.pause)(idOf(flow!), part.name) });
  return (
    <>
      <Menu
        label={`More for ${part.name}`}
        look="small quiet"
        items={[
          stored && { label: "Open the table", icon: Table2, act: () => navigate(path(["tables", idOf(stored)])) },
          steers && { label: paused ? "Resume" : "Pause", icon: paused ? Play : Pause, act: () => toggle.mutate() },
          steers && { label: "Reload…", icon: RefreshCw, act: () => setReloading(true) },
        ]}
      />
      {reloading && flow && <ReloadDialog object={flow} part={part.name} close={() => setReloading(false)} />}
    </>
  );
}
