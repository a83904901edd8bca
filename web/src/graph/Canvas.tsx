import { Background, Controls, ReactFlow, ReactFlowProvider, useReactFlow, type Edge, type Node } from "@xyflow/react";
import "@xyflow/react/dist/style.css";
import { useEffect, useEffectEvent, useMemo, useRef, useState, type DragEvent, type KeyboardEvent } from "react";
import { BoxView, handlesOf, onePort, type Box } from "./Box";
import { layout, nodeHeight, nodeWidth, reach, type Link, type Place } from "./layout";

export interface Wire extends Link {
  port?: string;
}

/** What a canvas that can be edited tells its owner. */
export interface Editing {
  connect: (wire: Wire) => void;
  disconnect: (wire: Wire) => void;
  remove: (id: string) => void;
  /** Adds what was dragged from a palette, after the box that it was dropped on, and returns the new box's id. */
  add: (item: string, after?: string) => string;
}

interface Props {
  label: string;
  boxes: Box[];
  wires: Wire[];
  selected?: string;
  onSelect: (id: string) => void;
  editing?: Editing;
}

export const paletteType = "application/x-weir-item";

const nodeTypes = { box: BoxView };
/** Further out, names can't be read and too many boxes are in view. */
const minZoom = 0.4;
const margin = 28;

/** A graph that lays itself out. The files hold no coordinates, so a box stays where it was moved only until the wires change. */
export default function Canvas(props: Props) {
  return (
    <ReactFlowProvider>
      <Drawing {...props} />
    </ReactFlowProvider>
  );
}

function Drawing({ label, boxes, wires, selected, onSelect, editing }: Props) {
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const wiring = useMemo(() => JSON.stringify(wires), [wires]);
  const names = useMemo(() => JSON.stringify(boxes.map((box) => box.id)), [boxes]);
  const places = useMemo(() => layout(JSON.parse(names) as string[], JSON.parse(wiring) as Wire[]), [names, wiring]);
  const [moved, setMoved] = useState({ wiring, places: new Map<string, Place>() });
  const [wireSelected, selectWire] = useState<string>();
  const move = (id: string, place: Place) =>
    setMoved((old) => ({ wiring, places: new Map(old.wiring === wiring ? old.places : []).set(id, place) }));
  const nodes = useNodes(boxes, (id) => (moved.wiring === wiring && moved.places.get(id)) || places.get(id)!, selected);
  const edges = useMemo(
    () => (JSON.parse(wiring) as Wire[]).map((wire) => edgeOf(wire, selected, wireSelected)),
    [wiring, selected, wireSelected],
  );

  const fit = useEffectEvent(() => void flow.setViewport(viewportFor(nodes, frame.current!, selected)));
  useEffect(() => {
    // The height changes whenever a message comes or goes below, which is no reason to move the view.
    let width = 0;
    const observer = new ResizeObserver(() => {
      if (width !== frame.current?.clientWidth && frame.current) fit();
      width = frame.current?.clientWidth ?? 0;
    });
    observer.observe(frame.current!);
    return () => observer.disconnect();
  }, [places]);

  const acceptDrag = (event: DragEvent) => editing && event.preventDefault();
  const onDrop = (event: DragEvent) => {
    event.preventDefault();
    const item = event.dataTransfer.getData(paletteType);
    const onto = (event.target as Element).closest<HTMLElement>(".react-flow__node")?.dataset.id;
    const id = item && editing?.add(item, onto);
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    if (id && !onto) move(id, { x: x - nodeWidth / 2, y: y - nodeHeight / 2 });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!editing || (event.key !== "Delete" && event.key !== "Backspace")) return;
    if (wireSelected && edges.some((edge) => edge.selected)) editing.disconnect(JSON.parse(wireSelected) as Wire);
    else if (selected) editing.remove(selected);
  };
  return (
    <div
      ref={frame}
      className={editing ? "canvas editable" : "canvas"}
      onDragEnter={acceptDrag}
      onDragOver={acceptDrag}
      onDrop={onDrop}
      onKeyDown={onKeyDown}
    >
      <ReactFlow
        aria-label={label}
        nodes={nodes}
        edges={edges}
        nodeTypes={nodeTypes}
        onNodesChange={(changes) => {
          for (const change of changes) {
            if (change.type === "position" && change.position) move(change.id, change.position);
            if (change.type === "select" && change.selected) onSelect(change.id);
          }
        }}
        onEdgesChange={(changes) => selectWire(changes.getByType("select").find((change) => change.selected)?.id)}
        onPaneClick={() => onSelect("")}
        onConnect={({ source, target, sourceHandle }) => editing?.connect({ from: source, to: target, port: sourceHandle ?? undefined })}
        isValidConnection={({ source, target }) => !reach(target, wires, "down").has(source)}
        nodesConnectable={!!editing}
        nodesDraggable={!!editing}
        edgesFocusable={!!editing}
        deleteKeyCode={null}
        multiSelectionKeyCode={null}
        selectionKeyCode={null}
        onlyRenderVisibleElements={boxes.length > 200}
        panOnScroll
        minZoom={minZoom}
        maxZoom={1.5}
        proOptions={{ hideAttribution: true }}
      >
        <Background gap={20} />
        <Controls showInteractive={false} fitViewOptions={{ maxZoom: 1 }} />
      </ReactFlow>
    </div>
  );
}

/** Keeps the node of a box that has not changed, so that the library leaves it alone. */
function useNodes(boxes: Box[], placeOf: (id: string) => Place, selected?: string) {
  const known = useRef<Node<Box>[]>([]);
  const size = { width: nodeWidth, height: nodeHeight };
  const nodes = boxes.map((box, i): Node<Box> => {
    const [old, position] = [known.current[i], placeOf(box.id)];
    if (old?.data === box && old.position === position && old.selected === (box.id === selected)) return old;
    return {
      id: box.id,
      type: "box",
      data: box,
      position,
      selected: box.id === selected,
      ariaLabel: box.title,
      handles: handlesOf(box),
      measured: size,
      ...size,
    };
  });
  if (nodes.length !== known.current.length || nodes.some((node, i) => node !== known.current[i])) known.current = nodes;
  return known.current;
}

function edgeOf(wire: Wire, selectedBox?: string, selectedWire?: string): Edge {
  const id = JSON.stringify(wire);
  const near = wire.from === selectedBox || wire.to === selectedBox;
  return {
    id,
    source: wire.from,
    target: wire.to,
    sourceHandle: wire.port ?? onePort[0]!.id,
    selected: id === selectedWire,
    className: `${wire.port ?? ""} ${near ? "near" : ""}`,
    ariaLabel: `${wire.from} to ${wire.to}`,
  };
}

/** Shows the whole graph or, if that would be too small to read, the selected box or else the beginning. */
function viewportFor(nodes: Node[], { clientWidth, clientHeight }: HTMLElement, selected?: string) {
  const extent = (axis: "x" | "y", size: number) => {
    const least = nodes.reduce((least, node) => Math.min(least, node.position[axis]), Infinity);
    return { least, size: nodes.reduce((most, node) => Math.max(most, node.position[axis] + size - least), size) };
  };
  if (nodes.length === 0) return { x: 0, y: 0, zoom: 1 };
  const [across, down] = [extent("x", nodeWidth), extent("y", nodeHeight)];
  const fitsAcross = Math.min((clientWidth - 2 * margin) / across.size, 1);
  const fits = Math.min(fitsAcross, (clientHeight - 2 * margin) / down.size);
  const zoom = fits >= 0.55 ? fits : Math.max(fitsAcross, 0.7);
  const anchor = (nodes.find((node) => node.id === selected) ?? nodes[0])!.position;
  const offset = (room: number, { least, size }: typeof across, centre: number) => {
    const spare = room - size * zoom;
    return (spare >= 0 ? spare / 2 : Math.max(Math.min(room / 2 - (centre - least) * zoom, margin), spare - margin)) - least * zoom;
  };
  return { x: offset(clientWidth, across, anchor.x + nodeWidth / 2), y: offset(clientHeight, down, anchor.y + nodeHeight / 2), zoom };
}
