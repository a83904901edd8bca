import { api, type Body, type Schemas } from "./client";
import { frames, streamed } from "./stream";

export interface Result {
  columns: { name: string; type?: string }[];
  rows: (string | null)[][];
  /** Set if the query has rows beyond these. */
  more?: boolean;
}

/** Runs SQL, and returns up to a limit of its rows. */
export async function query(body: Body<"SQL">, limit: number, signal?: AbortSignal): Promise<Result> {
  const whole: Result = { columns: [], rows: [] };
  const call = api.POST("/api/v1/sql", { body: { ...body, limit }, signal, ...streamed });
  for await (const { item, result } of frames<Pick<Schemas["SQLAnswer"], "columns" | "rows">, Schemas["SQLAnswer"]>(call)) {
    whole.columns = item?.columns ?? whole.columns;
    for (const row of item?.rows ?? []) whole.rows.push(row);
    whole.more = result?.truncated;
  }
  return whole;
}

export const quote = (name: string) => `"${name.replaceAll('"', '""')}"`;

export const tableInSQL = (space: string, name: string) => `${quote(space)}.${quote(name)}`;

export const isNumeric = (type = "") => /^(u?(tiny|small|big|huge)?int(eger)?|decimal|double|float|real)\b(?!.*\[)/i.test(type);
