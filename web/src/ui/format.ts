import type { Schemas } from "../api/client";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (n: number) => whole.format(n);
export const compact = (n: number) => short.format(n);
export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms: number) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${count(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

export function bytes(n: number) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${(n / 1000 ** power).toFixed(power && 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Says how far a moment is from now, in its largest unit. */
export function relative(time: string, now: number) {
  const seconds = (Date.parse(time) - now) / 1000;
  const apart = Math.abs(seconds);
  if (apart < 2) return "just now";
  const [size, unit] = apart < 60 ? [1, "s"] : apart < 3600 ? [60, "min"] : apart < 172_800 ? [3600, "h"] : [86_400, "days"];
  const text = `${Math.floor(apart / size)} ${unit}`;
  return seconds < 0 ? `${text} ago` : `in ${text}`;
}

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const clocks = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayMinutes = new Intl.DateTimeFormat(undefined, {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

export const minute = (time: number) => dayMinutes.format(time);
export const moment = (time: string | number) => moments.format(new Date(time));
export const clock = (time: string | number) => clocks.format(new Date(time));

export const describeSchedule = ({ cron, every, on_change, after }: Schemas["Schedule"]) =>
  [cron, every && `every ${every}`, on_change && `on change of ${on_change.join(", ")}`, after && `after ${after.join(", ")}`]
    .filter(Boolean)
    .join("; ");

/** Turns a key or a state, such as not_deployed, into words. */
export const words = (key: string) =>
  key
    .replaceAll("_", " ")
    .replace(/\b(url|sql|api|id|csrf|tls|sasl)\b/g, (letters) => letters.toUpperCase())
    .replace(/^./, (first) => first.toUpperCase());

/** Returns a test for items whose text has every word of a search. */
export function matching<T>(search: string, textOf: (item: T) => string) {
  const wanted = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (item: T) => wanted.every((word) => textOf(item).toLowerCase().includes(word));
}
