import createClient from "openapi-fetch";
import type { components, operations, paths } from "./schema";

export type Schemas = components["schemas"];
export type Body<Method extends "SQL" | "Run" | "Edit"> = NonNullable<operations[Method]["requestBody"]>["content"]["application/json"];
export type ObjectStatus = Schemas["ObjectStatus"];
export type Run = Schemas["Run"];
export type Table = Schemas["Table"];

export const api = createClient<paths>();

/** An answer that is an error, with one message for each fault. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, trouble: unknown) {
    const { faults, detail } = (trouble ?? {}) as Partial<Schemas["Trouble"]>;
    super(faults?.map((fault) => fault.message).join("\n") || detail || `The server answered with status ${status}.`);
    this.status = status;
  }
}

/** Returns a call's result, or throws why there is none. */
export async function answer<T>(call: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await call.catch((cause: unknown) => {
    throw cause instanceof TypeError ? new Error("weir can't be reached. Check that `weir serve` is running.") : cause;
  });
  if (!response.ok) throw new Refusal(response.status, error);
  return data as T;
}

/** Returns SPACE.NAME, by which the API and this app's addresses know an object. */
export const idOf = ({ space, name }: { space?: string; name: string }) => (space ? `${space}.${name}` : name);

/** Returns SPACE.NAME for a name that an object of a space uses. */
export const qualified = (name: string, space: string) => (name.includes(".") ? name : idOf({ space, name }));

export function nameOf(id: string) {
  const dot = id.indexOf(".");
  return { space: id.slice(0, Math.max(dot, 0)), name: id.slice(dot + 1) };
}

/** Names match whatever their letter case. */
export const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();

/** The parameters of a route that is about one object. */
export const about = (name: string) => ({ params: { path: { name } } });
