import { useEffect, useSyncExternalStore, type ComponentProps, type MouseEvent } from "react";

const here = () => location.pathname + location.search;

let shown = here();
/** Set while a page holds work that leaving it would lose. */
let guarded = false;
const listeners = new Set<() => void>();

const mayLeave = (to: string) =>
  !guarded || to.split("?")[0] === shown.split("?")[0] || confirm("Your changes are not saved. Leave and discard them?");

function show() {
  shown = here();
  listeners.forEach((listener) => listener());
}

addEventListener("popstate", () => (mayLeave(here()) ? show() : history.pushState(null, "", shown)));
addEventListener("beforeunload", (event) => guarded && event.preventDefault());

export function navigate(to: string, { replace = false, force = false } = {}) {
  if (!force && !mayLeave(to)) return;
  history[replace ? "replaceState" : "pushState"](null, "", to);
  show();
}

/** Asks before the page is left, for as long as it has unsaved work. */
export function useGuard(unsaved: boolean) {
  useEffect(() => {
    guarded = unsaved;
    return () => void (guarded = false);
  }, [unsaved]);
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

function decode(segment: string) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** Returns the segments of the address's path. */
export function usePath() {
  const path = useSyncExternalStore(subscribe, () => shown.split("?")[0] ?? "");
  return path.split("/").slice(1).map(decode);
}

/** Keeps a piece of a view's state in its address. */
export function useParam(name: string, fallback = "") {
  const value = useSyncExternalStore(subscribe, () => new URL(shown, location.origin).searchParams.get(name));
  const set = (next: string, replace = true) => {
    const url = new URL(shown, location.origin);
    if (next === fallback) url.searchParams.delete(name);
    else url.searchParams.set(name, next);
    navigate(url.pathname + url.search, { replace });
  };
  return [value ?? fallback, set] as const;
}

/** Returns the address of a view. */
export function path(segments: (string | number)[], params: Record<string, string> = {}) {
  const search = new URLSearchParams(params).toString();
  return "/" + segments.map(encodeURIComponent).join("/") + (search && "?" + search);
}

export function Link({ to, ...rest }: { to: string } & ComponentProps<"a">) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={to} onClick={follow} {...rest} />;
}
