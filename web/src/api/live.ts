import type { InfiniteData } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { answer, api, idOf, same, type ObjectStatus, type Run, type Schemas } from "./client";
import * as queries from "./queries";

const { cache } = queries;

/** Events are applied together, so that a busy server costs a few renders a second. */
const applyEvery = 150;
const reconnectAfter = 2000;
const waitAtMost = 1000;

const logs = new EventTarget();

/**
 * Keeps the cache as the server's events say. Pages wait while it is "connecting":
 * what they fetched before the stream began would have to be fetched again.
 */
export function useLive() {
  const [state, setState] = useState<"connecting" | "live" | "lost">("connecting");
  useEffect(() => {
    let pending: Schemas["Event"][] = [];
    let source: EventSource | undefined;
    let again: number | undefined;
    let waited = false;
    const stopWaiting = (state: "live" | "lost") => {
      waited = true;
      setState(state);
    };
    const connect = () => {
      source = new EventSource("/api/v1/events");
      source.onmessage = (message: MessageEvent<string>) => {
        if (waited) pending.push(JSON.parse(message.data) as Schemas["Event"]);
        stopWaiting("live");
      };
      source.onerror = () => {
        disconnect();
        stopWaiting("lost");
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
    const patience = setTimeout(() => waited || stopWaiting("live"), waitAtMost);
    const timer = setInterval(() => {
      apply(pending);
      pending = [];
    }, applyEvery);
    follow();
    document.addEventListener("visibilitychange", follow);
    return () => {
      document.removeEventListener("visibilitychange", follow);
      clearTimeout(patience);
      clearInterval(timer);
      disconnect();
    };
  }, []);
  return state;
}

function apply(events: Schemas["Event"][]) {
  const statuses = new Map(events.flatMap(({ status }) => (status ? [[idOf(status), status]] : [])));
  const runs = new Map(events.flatMap(({ run }) => (run ? [[run.id, run]] : [])));
  if (statuses.size > 0) applyStatuses(statuses);
  if (runs.size > 0) applyRuns(runs);
  if (events.some((event) => event.line)) logs.dispatchEvent(new Event("line"));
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
  for (const [id, status] of statuses) applyStatus(id, status);
}

/** An event leaves out what only the source knows. */
const applyStatus = (id: string, status: ObjectStatus) =>
  patch<ObjectStatus>(queries.object(id).queryKey, ({ retained_bytes, log_warning }) => ({ ...status, retained_bytes, log_warning }));

/** Asks for an object's status as an event has it, which spares the source. An event that comes meanwhile is newer. */
export async function pollStatus(name: string) {
  const updates = () => cache.getQueryState(queries.object(name).queryKey)?.dataUpdateCount;
  const before = updates();
  const [status] = await answer(api.GET("/api/v1/objects", { params: { query: { name, brief: true } } }));
  if (status && updates() === before) applyStatus(name, status);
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

/** Calls back when some run's log has grown. */
export function useNewLines(listener: () => void) {
  useEffect(() => {
    logs.addEventListener("line", listener);
    return () => logs.removeEventListener("line", listener);
  }, [listener]);
}
