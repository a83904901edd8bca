import {
  Ban,
  Check,
  CircleDashed,
  Hourglass,
  LoaderCircle,
  Pause,
  Radio,
  RotateCw,
  SkipForward,
  Square,
  X,
  type LucideIcon,
} from "lucide-react";
import type { Schemas } from "../api/client";
import { compact, count, words } from "./format";
import { Dash } from "./time";

export type Tone = "good" | "bad" | "busy" | "warn" | "idle";

const looks: Record<string, [LucideIcon, Tone]> = {
  completed: [Check, "good"],
  active: [Radio, "good"],
  running: [LoaderCircle, "busy"],
  retrying: [RotateCw, "warn"],
  paused: [Pause, "warn"],
  failed: [X, "bad"],
  cancelled: [Ban, "idle"],
  stopped: [Square, "idle"],
  skipped: [SkipForward, "idle"],
  waiting: [Hourglass, "idle"],
};

export const toneOf = (status: string) => looks[status]?.[1] ?? "idle";

/** A state, told by its icon and word as well as by its colour. */
export function Status({ status, bare }: { status: string; bare?: boolean }) {
  const Icon = looks[status]?.[0] ?? CircleDashed;
  return (
    <span className={`pill ${toneOf(status)} ${bare ? "bare" : ""}`} title={bare ? words(status) : undefined}>
      <Icon className={status === "running" ? "spin" : undefined} />
      <span className={bare ? "unseen" : undefined}>{words(status)}</span>
    </span>
  );
}

const signs = [
  ["inserted", "+", "good"],
  ["updated", "±", "busy"],
  ["deleted", "−", "bad"],
  ["rejected", "!", "warn"],
] as const;

/** What a run did to rows. */
export function Changes({ rows }: { rows?: Schemas["Rows"] }) {
  const made = signs.filter(([verb]) => rows?.[verb]);
  if (!rows || made.length === 0) return <Dash />;
  return (
    <span className="changes" title={made.map(([verb]) => `${count(rows[verb])} ${verb}`).join(", ")}>
      {made.map(([verb, sign, tone]) => (
        <span key={verb}>
          <b className={tone}>{sign}</b>
          {compact(rows[verb])}
        </span>
      ))}
    </span>
  );
}
