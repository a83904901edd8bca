import {
  ArrowRightLeft,
  CircleHelp,
  Cloud,
  Database,
  Eye,
  ListTree,
  Plug,
  ScrollText,
  Shuffle,
  SquareDashedMousePointer,
  Table2,
  Workflow,
} from "lucide-react";
import type { LucideIcon } from "lucide-react";
import { words } from "./format";

type Hue = "blue" | "violet" | "amber" | "teal" | "grey";

const looks: Record<string, [LucideIcon, Hue]> = {
  connection: [Plug, "grey"],
  source: [Database, "grey"],
  target: [Database, "grey"],
  table: [Table2, "teal"],
  open_table: [Table2, "teal"],
  view: [Eye, "teal"],
  remote_table: [Cloud, "teal"],
  replication_flow: [ArrowRightLeft, "blue"],
  transformation_flow: [Shuffle, "violet"],
  data_flow: [Workflow, "violet"],
  procedure: [ScrollText, "violet"],
  task_chain: [ListTree, "amber"],
  selection: [SquareDashedMousePointer, "amber"],
};

export const kindName = words;
export const iconOf = (kind: string) => looks[kind]?.[0] ?? CircleHelp;

/** The mark of a kind of object, or another icon in that kind's colour. */
export function KindIcon({ kind, icon: Icon = iconOf(kind) }: { kind: string; icon?: LucideIcon }) {
  return (
    <span className={`kind ${looks[kind]?.[1] ?? "grey"}`} aria-hidden>
      <Icon />
    </span>
  );
}

/** A name in a list, with its mark and a line below. */
export function Named({ kind, children, note = kindName(kind) }: { kind: string; children: React.ReactNode; note?: React.ReactNode }) {
  return (
    <div className="named">
      <KindIcon kind={kind} />
      <div>
        <div className="clip">{children}</div>
        {note && <small className="clip">{note}</small>}
      </div>
    </div>
  );
}
