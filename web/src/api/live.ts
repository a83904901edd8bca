import type { InfiniteData } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { idOf, same, type ObjectStatus, type Run, type Schemas } from "./client";
import * as queries from "./queries";

const { cache } = queries;

/** Events are applied together, so that a busy server costs a few renders a second. */
const applyEvery = 200;
const reconnectAfter = 2000;

/** Sends "line" when some log has grown, and "ended" when some run is over. */
export const news = new EventTarget();

/** Keeps the cache as the server's events say, and returns whether they are arriving. */
export function useLive() {
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    let pending: Schemas["Event"][] = [];
    let source: EventSource | undefined;
    let again: number | undefined;
    const connect = () => {
      source = new EventSource("/api/v1/events");
      source.onopen = () => setConnected(true);
      source.onmessage = (message: MessageEvent<string>) => pending.push(JSON.parse(message.data) as Schemas["Event"]);
      source.onerror = () => {
        disconnect();
        setConnected(false);
        void cache.invalidateQueries(queries.session);
        again = window.setTimeout(connect, reconnectAfter);
      };
    };
    const disconnect = () => {
      source?.close();
      clearTimeout(again);
    };
    // A browser has six connections to a server, which hidden tabs would use up.
    const follow = () => {
      disconnect();
      if (!document.hidden) connect();
    };
    const timer = setInterval(() => {
      apply(pending);
      pending = [];
    }, applyEvery);
    follow();
    document.addEventListener("visibilitychange", follow);
    return () => {
      document.removeEventListener("visibilitychange", follow);
      clearInterval(timer);
      disconnect();
    };
  }, []);
  return connected;
}

function apply(events: Schemas["Event"][]) {
  const statuses = new Map(events.flatMap(({ status }) => (status ? [[idOf(status), status]] : [])));
  const runs = new Map(events.flatMap(({ run }) => (run ? [[run.id, run]] : [])));
  if (statuses.size > 0) applyStatuses(statuses);
  if (runs.size > 0) applyRuns(runs);
  if (events.some((event) => event.line)) news.dispatchEvent(new Event("line"));
  if (events.some((event) => event.run?.ended_at)) news.dispatchEvent(new Event("ended"));
  if (events.some((event) => event.refresh)) void queries.refresh();
}

/** Changes a query's data. An answer that is on its way may be older than the change, so that gets it too. */
function patch<T>(queryKey: readonly unknown[], change: (data: T) => T) {
  const query = cache.getQueryCache().find({ queryKey });
  const write = () => void cache.setQueryData<T>(queryKey, (data) => data && change(data));
  write();
  if (query?.state.fetchStatus === "fetching") query.promise?.then(write, () => undefined);
}

function applyStatuses(statuses: Map<string, ObjectStatus>) {
  patch<ObjectStatus[]>(queries.objects.queryKey, (all) => all.map((old) => statuses.get(idOf(old)) ?? old));
  for (const [id, status] of statuses) {
    // An event leaves out what only the source knows.
    patch<ObjectStatus>(queries.object(id).queryKey, ({ retained_bytes, log_warning }) => ({ ...status, retained_bytes, log_warning }));
  }
}

const newer = (old: Run, run = old) => (old.ended_at && !run.ended_at ? old : run);

function applyRuns(runs: Map<number, Run>) {
  for (const [id, run] of runs) patch<Run>(queries.run(id).queryKey, (old) => newer(old, run));
  for (const { queryKey } of cache.getQueryCache().findAll({ queryKey: ["runs"] })) {
    const { name, status } = queryKey[1] as queries.RunFilter;
    const fits = (run: Run) => (!name || same(name, idOf(run))) && (!status || status === (run.ended_at ? run.status : "running"));
    patch<InfiniteData<Run[]>>(queryKey, (data) => {
      const [first = [], ...rest] = data.pages.map((page) => page.map((old) => newer(old, runs.get(old.id))));
      const oldest = rest.length > 0 || first.length >= queries.runsPerPage ? (first.at(-1)?.id ?? 0) : 0;
      const listed = new Set(first.map((run) => run.id));
      const added = [...runs.values()].filter((run) => fits(run) && run.id > oldest && !listed.has(run.id));
      return { ...data, pages: [[...added, ...first].sort((a, b) => b.id - a.id), ...rest] };
    });
  }
}

/** Calls back on some kind of news. */
export function useNews(kind: "line" | "ended", listener: () => void) {
  useEffect(() => {
    news.addEventListener(kind, listener);
    return () => news.removeEventListener(kind, listener);
  }, [kind, listener]);
}
