import { useMutation, useQuery } from "@tanstack/react-query";
import { Ban, Play, SquareTerminal } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { cache, outline, showsError, tables } from "../api/queries";
import { useCan } from "../api/roles";
import { query, quote } from "../api/sql";
import { useParam } from "../shell/router";
import { Code } from "../ui/Code";
import { Button, Checkbox, Select } from "../ui/controls";
import { duration } from "../ui/format";
import { Page } from "../ui/Page";
import { Empty, Loading, Notice } from "../ui/states";
import { useCompletion } from "./completion";
import { DownloadButton, Grid, describe } from "./Grid";

const shownRows = 10_000;
/** Servers and proxies refuse much longer addresses. */
const longestInAddress = 2000;

export default function Console() {
  const spaces = useQuery(outline).data?.spaces ?? [];
  const [space, setSpace] = useParam("space", spaces[0]);
  // A link only fills the editor in. It never runs anything.
  const [linked, setLinked] = useParam("q");
  const [text, setText] = useState(linked || (sessionStorage.getItem("sql") ?? ""));
  const [write, setWrite] = useState(false);
  const writes = useCan()("administrator", space);
  const stopper = useRef<AbortController>(null);
  useEffect(() => sessionStorage.setItem("sql", text), [text]);
  useEffect(() => () => stopper.current?.abort(), []);
  const running = useMutation({
    async mutationFn(sql: string) {
      stopper.current?.abort();
      stopper.current = new AbortController();
      setLinked(text.length <= longestInAddress ? text : "");
      const [began, writing] = [performance.now(), write && writes];
      const result = await query({ sql, space, write: writing }, shownRows, stopper.current.signal);
      if (writing) void cache.invalidateQueries(tables);
      return { sql, space, result, ms: performance.now() - began };
    },
    ...showsError,
  });
  const run = (sql: string) => sql.trim() && running.mutate(sql);
  const example = useQuery(tables).data?.find((table) => table.space === space)?.name;
  const actions = (
    <>
      {writes && (
        <Checkbox value={write} onChange={setWrite}>
          Allow writing
        </Checkbox>
      )}
      <Select aria-label="Space" value={space} onChange={setSpace} options={spaces} />
      {running.isPending ? (
        <Button icon={Ban} onClick={() => stopper.current?.abort()}>
          Cancel
        </Button>
      ) : (
        <Button icon={Play} look="primary" disabled={!text.trim()} onClick={() => run(text)}>
          Run
        </Button>
      )}
    </>
  );
  const { data, error } = running;
  return (
    <Page title="SQL" actions={actions} flush>
      <div className="console">
        <Code
          fill
          label="Query"
          language="sql"
          value={text}
          onChange={setText}
          onRun={run}
          completion={useCompletion(space)}
          placeholder={`select * from ${example ? quote(example) : "…"}`}
        />
      </div>
      <section className="results" aria-label="Result">
        {running.isIdle && (
          <Empty icon={SquareTerminal} title="Query the warehouse">
            <kbd>Ctrl Enter</kbd> runs the query, or the selected part. <kbd>Ctrl Space</kbd> completes a name.
          </Empty>
        )}
        {running.isPending && <Loading />}
        {error && (
          <div className="inset">
            {error.name === "AbortError" ? <Notice tone="warn" text="The query was cancelled." /> : <Notice text={error.message} />}
          </div>
        )}
        {data &&
          (data.result.columns.length > 0 ? (
            <Grid result={data.result} />
          ) : (
            <div className="inset grow">
              <Notice tone="good" text="Done." />
            </div>
          ))}
        {data && (
          <footer>
            <small className="grow">
              {describe(data.result)} in {duration(data.ms)}
            </small>
            <DownloadButton {...data} />
          </footer>
        )}
      </section>
    </Page>
  );
}
