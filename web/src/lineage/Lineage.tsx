import { useQuery } from "@tanstack/react-query";
import { ArrowRight, Crosshair, Network, X } from "lucide-react";
import { useMemo, useRef, useState } from "react";
import { idOf, same, type Schemas } from "../api/client";
import { usePolled } from "../api/polling";
import { lineage, objects, tables } from "../api/queries";
import type { Box } from "../graph/Box";
import Canvas from "../graph/Canvas";
import { reach } from "../graph/layout";
import { Link, path, useParam } from "../shell/router";
import { Button, LinkButton, SearchBox, Select } from "../ui/controls";
import { count, matching, plural } from "../ui/format";
import { HeldUp, lagText } from "../ui/freshness";
import { Named, kindName } from "../ui/kinds";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";

type Graph = Schemas["Graph"];
type Node = Schemas["Node"];

export default function Lineage() {
  const query = useQuery(lineage);
  usePolled(lineage);
  const [focus, setFocus] = useParam("focus");
  const [space, setSpace] = useParam("space");
  const nodes = query.data?.nodes ?? [];
  const tools = (
    <>
      {focus && (
        <Button icon={X} onClick={() => setFocus("", false)}>
          Only {focus}
        </Button>
      )}
      <Select
        aria-label="Space"
        value={space}
        onChange={setSpace}
        options={[["", "All spaces"], ...new Set(nodes.flatMap((node) => node.space || []))]}
      />
      <Finder nodes={nodes} onFind={(id) => setFocus(id, false)} />
    </>
  );
  return (
    <Page title="Lineage" actions={tools} flush>
      <Loaded query={query}>
        {(graph) => <Drawing graph={graph} focus={focus} space={space} setFocus={(id) => setFocus(id, false)} />}
      </Loaded>
    </Page>
  );
}

const mostOffered = 30;

function Finder({ nodes, onFind }: { nodes: Node[]; onFind: (id: string) => void }) {
  const [text, setText] = useState("");
  const found = nodes
    .filter(matching(text, (node) => node.id))
    .slice(0, mostOffered)
    .map((node) => node.id);
  const go = (id?: string) => {
    if (!id) return;
    onFind(id);
    setText("");
  };
  return (
    <SearchBox
      label="Trace a table or flow"
      value={text}
      options={found}
      onChange={(typed) => (typed.length > text.length + 1 && found.includes(typed) ? go(typed) : setText(typed))}
      onKeyDown={(event) => event.key === "Enter" && go(found.find((id) => same(id, text)) ?? found[0])}
    />
  );
}

/** Returns what flows into and out of a node, or a space with what touches it, or everything. Chains move no data themselves. */
function narrow({ nodes, edges }: Graph, focus: string, space: string): Graph {
  const start = nodes.find((node) => same(node.id, focus))?.id;
  let kept = new Set(nodes.filter((node) => node.kind !== "task_chain" && (!space || node.space === space)).map((node) => node.id));
  if (start) kept = new Set([...reach(start, edges, "up"), ...reach(start, edges, "down")]);
  else if (space) kept = new Set([...kept, ...edges.flatMap(({ from, to }) => (kept.has(from) || kept.has(to) ? [from, to] : []))]);
  return { nodes: nodes.filter((node) => kept.has(node.id)), edges: edges.filter((edge) => kept.has(edge.from) && kept.has(edge.to)) };
}

/** Returns a box for each node. One whose state has not changed is the same as before, which spares the canvas its work. */
function useBoxes(nodes: Node[]) {
  const statuses = useQuery(objects).data;
  const stored = useQuery(tables).data;
  usePolled(tables);
  const known = useRef<Record<string, Box>>({});
  return useMemo(() => {
    const states = Object.fromEntries(statuses?.map((o) => [idOf(o), o.status]) ?? []);
    const sizes = Object.fromEntries(stored?.map((table) => [idOf(table), table.rows]) ?? []);
    return nodes.map((node) => {
      const { id, kind, name, space } = node;
      const [system, object] = space ? [] : name.split(/:(.*)/s);
      const note = object ? `In ${system}` : sizes[id] === undefined ? kindName(kind) : plural(sizes[id], "row");
      const [lag, warns] = [lagText(node) && `Lag ${lagText(node)}`, !!(node.late || node.held_up)];
      const old = known.current[id];
      if (old?.note === note && old.status === states[id] && old.lag === lag && old.warns === warns) return old;
      return (known.current[id] = { id, kind, title: object ?? name, note, status: states[id], lag, warns });
    });
  }, [nodes, statuses, stored]);
}

function Drawing({ graph, focus, space, setFocus }: { graph: Graph; focus: string; space: string; setFocus: (id: string) => void }) {
  const [selected, select] = useParam("node", focus);
  const shown = useMemo(() => narrow(graph, focus, space), [graph, focus, space]);
  const boxes = useBoxes(shown.nodes);
  const node = shown.nodes.find(({ id }) => id === selected);
  if (boxes.length === 0) {
    return (
      <Empty icon={Network} title="No data flows yet">
        Add a flow under <Link to="/build">Build</Link>, and its way from source to target appears here.
      </Empty>
    );
  }
  return (
    <div className="stage">
      <Canvas key={`${focus} ${space}`} label="Lineage" boxes={boxes} wires={shown.edges} selected={selected} onSelect={select} />
      {node && <Details node={node} graph={graph} trace={node.id === focus ? undefined : () => setFocus(node.id)} />}
    </div>
  );
}

function Details({ node, graph, trace }: { node: Node; graph: Graph; trace?: () => void }) {
  const section = ["table", "view", "remote_table"].includes(node.kind) ? "tables" : "objects";
  const reached = (direction: "up" | "down") => count(reach(node.id, graph.edges, direction).size - 1);
  return (
    <aside className="details card" aria-label="Selected">
      <Named kind={node.kind} note={node.held_up ? <HeldUp of={node} /> : [kindName(node.kind), node.space].filter(Boolean).join(" in ")}>
        <strong>{node.name}</strong>
      </Named>
      <span className="muted">
        {reached("up")} upstream · {reached("down")} downstream
      </span>
      {trace && (
        <Button icon={Crosshair} onClick={trace}>
          Trace
        </Button>
      )}
      {node.space && node.kind !== "unknown" && (
        <LinkButton icon={ArrowRight} look="primary" to={path([section, node.id])}>
          Open
        </LinkButton>
      )}
    </aside>
  );
}
