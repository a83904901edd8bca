import { useMutation } from "@tanstack/react-query";
import { about, answer, api, idOf, qualified, type ObjectStatus, type Schemas, type Table } from "../api/client";
import { usePolled } from "../api/polling";
import { showsError, tables } from "../api/queries";
import { tableInSQL } from "../api/sql";
import { Rows } from "../data/Grid";
import { useStored } from "../data/stored";
import { Link, path } from "../shell/router";
import { Code } from "../ui/Code";
import { Button } from "../ui/controls";
import { moment, words } from "../ui/format";
import { List, grow, type Column } from "../ui/List";
import { Card } from "../ui/Page";
import { Notice } from "../ui/states";

/** What a transformation adds to its page: how it works, how far it has read, and what it refused. */
export function Transformation({ object: o }: { object: ObjectStatus }) {
  const columns: Column<Schemas["Watermark"]>[] = [
    { title: "Source", width: grow(140), cell: ({ source }) => <Link to={path(["tables", qualified(source, o.space)])}>{source}</Link> },
    { title: "Read up to", width: 180, cell: ({ at }) => moment(at) },
    {
      title: "Since then",
      width: 120,
      cell: ({ pending }) => <span className={`pill ${pending ? "warn" : "idle"}`}>{pending ? "Changed" : "Unchanged"}</span>,
    },
  ];
  const rejected = useStored(qualified(`${o.target}_Rejected`, o.space), o.loaded);
  return (
    <>
      <div className="pair">
        <Strategy object={o} />
        <Card title="Watermarks">
          {o.watermarks?.length ? (
            <List label="Watermarks" className="short" columns={columns} rows={o.watermarks} />
          ) : (
            <p className="inset muted">It has read no source yet.</p>
          )}
        </Card>
      </div>
      {rejected && <Rejected table={rejected} />}
    </>
  );
}

function Rejected({ table }: { table: Table }) {
  usePolled(tables);
  return (
    <Card title="Rejected rows" tools={<Link to={path(["tables", idOf(table)])}>{table.name}</Link>}>
      <Rows short sql={`from ${tableInSQL(table.space, table.name)}`} version={table.changed_at} otherwise="Every row passes the checks." />
    </Card>
  );
}

function Strategy({ object: o }: { object: ObjectStatus }) {
  const explain = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/objects/{name}/explain", { ...about(idOf(o)), body: {} })),
    ...showsError,
  });
  const line = (when: string, { strategy, reason }: { strategy?: string; reason?: string }) =>
    strategy && (
      <p>
        <span className="muted">{when}: </span>
        <span className={`pill ${strategy === "full" ? "warn" : "good"}`}>{words(strategy)}</span> {reason}
      </p>
    );
  return (
    <Card
      title="Strategy"
      tools={
        <Button look="small" busy={explain.isPending} onClick={() => explain.mutate()}>
          Explain the next run
        </Button>
      }
    >
      <div className="inset stack">
        {line("Last run", o.last_run ?? {}) ?? <p className="muted">It is chosen anew for each run.</p>}
        <Notice tone="busy" text={o.reload_pending ? "The next run has been asked to be a full one." : ""} />
        <Notice text={explain.error?.message} />
        {explain.data && (
          <>
            {line("Next run", explain.data)}
            <p>
              <span className="muted">Method: </span>
              {explain.data.method}
            </p>
            <Code label="The SQL of the next run" language="sql" value={explain.data.sql} />
          </>
        )}
      </div>
    </Card>
  );
}
