import { Refusal, answer, type Schemas } from "./client";

/** The options of a call whose items are to come as they are made, which no limit on an answer's size applies to. */
export const streamed = { parseAs: "stream", headers: { Accept: "application/x-ndjson" } } as const;

interface Frame<Item, Result> {
  item?: Item;
  result?: Result;
  faults?: Schemas["Fault"][];
}

/** Yields the items of a streamed call, and then its result. */
export async function* frames<Item, Result>(call: Parameters<typeof answer<ReadableStream<BufferSource> | null>>[0]) {
  const reader = (await answer(call))!.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const frame = JSON.parse(line) as Frame<Item, Result>;
      if (frame.faults) throw new Refusal(400, frame);
      yield frame;
      if (frame.result) return;
    }
  }
  throw new Error("The connection was lost before the answer was whole.");
}
