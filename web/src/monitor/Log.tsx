import { useQuery } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { X } from "lucide-react";
import { useCallback, useEffect, useMemo, useRef } from "react";
import { api, type Run, type Schemas } from "../api/client";
import { useNewLines } from "../api/live";
import { cache } from "../api/queries";
import { frames, streamed } from "../api/stream";
import { useParam } from "../shell/router";
import { Button, SearchBox, Segments } from "../ui/controls";
import { clock, matching, moment, plural } from "../ui/format";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/states";

type Line = Schemas["LogLine"];

/** Fetches a run's lines, and from then on only those that are new. */
function useLines(run: Run) {
  const query = useQuery({
    queryKey: ["log", run.id],
    async queryFn({ queryKey, signal }) {
      const lines = cache.getQueryData<Line[]>(queryKey) ?? [];
      const params = { path: { run: String(run.id) }, query: { after: lines.at(-1)?.id } };
      const call = api.GET("/api/v1/runs/{run}/logs", { params, signal, ...streamed });
      const added: Line[] = [];
      for await (const { item } of frames<Line, Run>(call)) if (item) added.push(item);
      return added.length > 0 ? lines.concat(added) : lines;
    },
    structuralSharing: false,
  });
  const { refetch } = query;
  // A fetch that is under way may have missed the new line, so another follows it.
  const more = useCallback(async () => {
    if (cache.isFetching({ queryKey: ["log", run.id] })) await refetch({ cancelRefetch: false });
    await refetch({ cancelRefetch: false });
  }, [run.id, refetch]);
  useNewLines(useCallback(() => void (run.ended_at ?? more()), [run.ended_at, more]));
  useEffect(() => void (run.ended_at && more()), [run.ended_at, more]);
  return query;
}

export function Log({ run }: { run: Run }) {
  const query = useLines(run);
  const [search, setSearch] = useParam("q");
  const [level, setLevel] = useParam("level");
  const [taskId, setTask] = useParam("task");
  const task = run.tasks?.find(({ id }) => id === taskId);
  const lines = useMemo(
    () =>
      (query.data ?? [])
        .filter((line) => !level || line.level === "error" || line.level === level)
        .filter((line) => !task || line.run === task.run || line.message.includes(task.id))
        .filter(matching(search, (line) => `${line.name} ${line.message}`)),
    [query.data, level, task, search],
  );
  const tools = (
    <>
      <small>{plural(lines.length, "line")}</small>
      {task && (
        <Button look="small" icon={X} onClick={() => setTask("")}>
          Only {task.id}
        </Button>
      )}
      <Segments
        label="Level"
        value={level}
        onChange={setLevel}
        options={[
          ["", "All"],
          ["warning", "Warnings"],
          ["error", "Errors"],
        ]}
      />
      <SearchBox label="Search the log" value={search} onChange={setSearch} />
    </>
  );
  return (
    <Card title="Log" tools={tools} className="logs">
      <Loaded query={query}>
        {(all) =>
          lines.length > 0 ? (
            <Lines lines={lines} named={!!run.tasks} following={!run.ended_at} />
          ) : (
            <p className="inset muted">{all.length > 0 ? "No line matches." : "The log is empty."}</p>
          )
        }
      </Loaded>
    </Card>
  );
}

function Lines({ lines, named, following }: { lines: Line[]; named: boolean; following: boolean }) {
  const scroller = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const virtual = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 24,
    getItemKey: (i) => lines[i]!.id,
    overscan: 12,
  });
  useEffect(() => {
    if (following && atEnd.current) virtual.scrollToIndex(lines.length - 1);
  }, [following, lines.length, virtual]);
  const items = virtual.getVirtualItems();
  return (
    <div
      ref={scroller}
      className="log"
      role="log"
      tabIndex={0}
      onScroll={({ currentTarget: box }) => (atEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 30)}
    >
      <div style={{ height: virtual.getTotalSize(), paddingTop: items[0]?.start }}>
        {items.map(({ index, key }) => {
          const line = lines[index]!;
          return (
            <div key={key} ref={virtual.measureElement} data-index={index} className={line.level}>
              <time title={moment(line.time)}>{clock(line.time)}</time>
              <b>{line.level}</b>
              {named && <span className="clip">{line.name}</span>}
              <p>{line.message}</p>
            </div>
          );
        })}
      </div>
    </div>
  );
}
