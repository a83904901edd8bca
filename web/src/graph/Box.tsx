import { Handle, Position, type Node, type NodeHandle, type NodeProps } from "@xyflow/react";
import type { LucideIcon } from "lucide-react";
import { memo } from "react";
import { KindIcon } from "../ui/kinds";
import { Status, toneOf, type Tone } from "../ui/Status";
import { nodeHeight, nodeWidth } from "./layout";

export interface Port {
  id: string;
  label: string;
  tone?: Tone;
}

/** A node of a canvas. */
export type Box = {
  id: string;
  title: string;
  note: string;
  kind: string;
  icon?: LucideIcon;
  status?: string;
  /** A third line, which stands out if it is a warning. */
  lag?: string;
  warns?: boolean;
  /** Set if nothing can lead into it. */
  first?: boolean;
  /** Its ways out, if it has more than one. */
  ports?: Port[];
};

export const onePort: Port[] = [{ id: "out", label: "Output" }];

const portY = (i: number, ports: Port[]) => nodeHeight / 2 + (i - (ports.length - 1) / 2) * 17;

/** Says where a box's ports are, so that edges can be drawn to boxes that are out of view. */
export function handlesOf({ ports = onePort }: Box): NodeHandle[] {
  const size = { width: 1, height: 1 };
  return [
    { type: "target", position: Position.Left, x: 0, y: nodeHeight / 2, ...size },
    ...ports.map(({ id }, i): NodeHandle => ({ id, type: "source", position: Position.Right, x: nodeWidth, y: portY(i, ports), ...size })),
  ];
}

export const BoxView = memo(function BoxView({ data: box, isConnectable }: NodeProps<Node<Box>>) {
  const { ports = onePort } = box;
  return (
    <div className={`box ${box.status ? toneOf(box.status) + "-edge" : ""} ${box.warns ? "warns" : ""}`} title={box.title}>
      {!box.first && <Handle type="target" position={Position.Left} isConnectable={isConnectable} title="Input" />}
      <KindIcon kind={box.kind} icon={box.icon} />
      <div>
        <strong className="clip">{box.title}</strong>
        <small className="clip">{box.note}</small>
        {box.lag && <small className={box.warns ? "clip warn" : "clip"}>{box.lag}</small>}
      </div>
      {box.status && <Status status={box.status} bare />}
      {ports.map(({ id, label, tone }, i) => (
        <Handle
          key={id}
          id={id}
          type="source"
          position={Position.Right}
          isConnectable={isConnectable}
          title={label}
          className={tone}
          style={{ top: portY(i, ports) }}
        />
      ))}
    </div>
  );
});
