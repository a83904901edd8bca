import { MutationCache, QueryCache, QueryClient, infiniteQueryOptions, queryOptions } from "@tanstack/react-query";
import { toast } from "../ui/toast";
import { Refusal, about, answer, api } from "./client";

function noticeSignOut(error: Error) {
  if (error instanceof Refusal && error.status === 401) void cache.invalidateQueries(session);
}

export const cache: QueryClient = new QueryClient({
  // A refusal would only be repeated, and the event stream tells when a lost server is back.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  queryCache: new QueryCache({ onError: (error, query) => query.queryKey[0] !== "session" && noticeSignOut(error) }),
  mutationCache: new MutationCache({
    onError(error, _variables, _result, mutation) {
      noticeSignOut(error);
      if (!mutation.meta?.showsError) toast(error.message, "bad");
    },
  }),
});

/** For a mutation whose form shows its error, which would otherwise be a toast. */
export const showsError = { meta: { showsError: true } };

/** For a query that is asked again only when its key changes, as it is costly or reaches a source. */
export const once = { staleTime: Infinity, gcTime: 0, meta: { once: true } };

export const session = queryOptions({ queryKey: ["session"], queryFn: () => answer(api.GET("/api/v1/session")) });

export const objects = queryOptions({
  queryKey: ["objects"],
  queryFn: () => answer(api.GET("/api/v1/objects", { params: { query: { brief: true } } })),
  staleTime: 10_000,
  structuralSharing: false,
});

export const object = (id: string) =>
  queryOptions({ queryKey: ["object", id], queryFn: () => answer(api.GET("/api/v1/objects/{name}", about(id))) });

export interface RunFilter {
  name?: string;
  status?: string;
}

export const runsPerPage = 100;

export const runs = (filter: RunFilter) =>
  infiniteQueryOptions({
    queryKey: ["runs", filter] as const,
    queryFn: ({ pageParam }) =>
      answer(api.GET("/api/v1/runs", { params: { query: { ...filter, before: pageParam, limit: runsPerPage } } })),
    initialPageParam: 0,
    getNextPageParam: (page) => (page.length < runsPerPage ? undefined : page.at(-1)?.id),
    gcTime: 0,
    refetchOnWindowFocus: false,
    structuralSharing: false,
  });

export const run = (id: number) =>
  queryOptions({ queryKey: ["run", id], queryFn: () => answer(api.GET("/api/v1/runs/{run}", { params: { path: { run: String(id) } } })) });

export const schedules = queryOptions({ queryKey: ["schedules"], queryFn: () => answer(api.GET("/api/v1/schedules")) });
export const lineage = queryOptions({ queryKey: ["lineage"], queryFn: () => answer(api.GET("/api/v1/lineage")), staleTime: 10_000 });
export const tables = queryOptions({ queryKey: ["tables"], queryFn: () => answer(api.GET("/api/v1/tables")) });
export const outline = queryOptions({ queryKey: ["outline"], queryFn: () => answer(api.GET("/api/v1/project")), staleTime: 5_000 });
export const plan = queryOptions({ queryKey: ["plan"], queryFn: () => answer(api.GET("/api/v1/plan")) });

export const grammar = queryOptions({
  queryKey: ["grammar"],
  queryFn: () => answer(api.GET("/api/v1/project/grammar")),
  staleTime: Infinity,
});

export const declaration = (kind: string, space: string, name: string) =>
  queryOptions({
    queryKey: ["declaration", kind, space, name],
    queryFn: () => answer(api.GET("/api/v1/declarations/{kind}/{name}", { params: { path: { kind, name }, query: { space } } })),
    gcTime: 0,
  });

export const browse = (connection: string, container: string) =>
  queryOptions({
    queryKey: ["browse", connection, container],
    queryFn: () => answer(api.GET("/api/v1/connections/{connection}/objects", { params: { path: { connection }, query: { container } } })),
    enabled: connection !== "",
    ...once,
  });

/** Asks again for all that a deploy, a saved file or a lost connection may have changed. */
export const refresh = () => cache.invalidateQueries({ predicate: (query) => !query.meta?.once && query.queryKey[0] !== "grammar" });
