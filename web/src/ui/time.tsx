import { useEffect, useState, useSyncExternalStore } from "react";
import type { Run } from "../api/client";
import { duration, moment, relative } from "./format";

const listeners = new Set<() => void>();
let now = Date.now();

setInterval(() => {
  now = Date.now();
  listeners.forEach((listener) => listener());
}, 1000);

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Returns something that depends on the time, and renders again only when that changes. */
export const useClock = <T,>(read: (now: number) => T) => useSyncExternalStore(subscribe, () => read(now));

export function Ago({ time }: { time?: string | null }) {
  const text = useClock((now) => time && relative(time, now));
  if (!time) return <Dash />;
  return (
    <time dateTime={time} title={moment(time)}>
      {text}
    </time>
  );
}

export const elapsed = (run: Run, now: number) =>
  run.ended_at ? run.duration_ms : Math.max(now - Date.parse(run.started_at), run.duration_ms);

export const Elapsed = ({ run }: { run: Run }) => useClock((now) => duration(elapsed(run, now)));

export const Dash = () => <span className="faint">–</span>;

/** Returns a value once it has stopped changing. */
export function useSettled<T>(value: T, ms = 350) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}
