import { useQuery } from "@tanstack/react-query";
import { KeyRound, Network, Pencil, RefreshCw, SquareTerminal, Table2 } from "lucide-react";
import { useState } from "react";
import { idOf, same, type Table } from "../api/client";
import { usePolled } from "../api/polling";
import { once, tables } from "../api/queries";
import { query, tableInSQL, type Result } from "../api/sql";
import { Link, path } from "../shell/router";
import { Button, LinkButton } from "../ui/controls";
import { count } from "../ui/format";
import { HeldUpNotice, freshnessFacts } from "../ui/freshness";
import { kindName } from "../ui/kinds";
import { List, grow, type Column } from "../ui/List";
import { Card, Facts, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Ago } from "../ui/time";
import { Rows } from "./Grid";
import { writerLink } from "./Tables";

export function TablePage({ id, tab = "" }: { id: string; tab?: string }) {
  usePolled(tables);
  return (
    <Loaded query={useQuery(tables)}>
      {(all) => {
        const table = all.find((table) => same(idOf(table), id));
        return table ? (
          <Details table={table} tab={tab} />
        ) : (
          <Empty icon={Table2} title={`There is no table ${id} yet`}>
            A flow creates its table when it first runs. <Link to={path(["lineage"], { focus: id })}>See what leads to it.</Link>
          </Empty>
        );
      }}
    </Loaded>
  );
}

function Details({ table, tab }: { table: Table; tab: string }) {
  const [version, setVersion] = useState(0);
  const from = (suffix = "") => `from ${tableInSQL(table.space, table.name + suffix)}`;
  const captures = table.kind === "table" && !!table.key?.length;
  const views = { "": "Data", columns: "Columns", ...(captures && { changes: "Changes" }), ...(table.history && { history: "History" }) };
  const shown = {
    changes: {
      title: "The latest changes",
      sql: `select Change_Type, Change_Date, * exclude (Change_Type, Change_Date) ${from("_Delta")} order by Change_Date desc`,
    },
    history: { title: "Every version, the latest first", sql: `${from("_History")} order by Valid_From desc` },
  }[tab] ?? { title: "Preview", sql: from() };
  return (
    <Page
      title={table.name}
      kind={table.kind}
      note={`${kindName(table.kind)} in ${table.space}`}
      tabs={Object.entries(views).map(([name, label]) => ({
        label,
        to: path(["tables", idOf(table), name].filter(Boolean)),
        current: name === tab,
      }))}
      actions={
        <>
          <LinkButton icon={Network} to={path(["lineage"], { focus: idOf(table) })}>
            Lineage
          </LinkButton>
          {["view", "remote_table"].includes(table.kind) && (
            <LinkButton icon={Pencil} to={path(["edit", table.kind, idOf(table)])}>
              Edit
            </LinkButton>
          )}
          <LinkButton icon={SquareTerminal} look="primary" to={path(["sql"], { q: `select * ${from()}`, space: table.space })}>
            Query
          </LinkButton>
        </>
      }
    >
      <HeldUpNotice of={table} />
      {(table.kind === "table" || table.fresh_as_of) && (
        <Facts
          facts={{
            ...(table.kind === "table" && {
              Rows: count(table.rows ?? 0),
              Key: table.key?.join(", ") ?? "None",
              "Last change": <Ago time={table.changed_at} />,
              "Written by": writerLink(table),
            }),
            ...freshnessFacts(table),
          }}
        />
      )}
      {tab === "columns" ? (
        <Columns table={table} />
      ) : (
        <Card
          key={tab}
          title={shown.title}
          className="rest"
          tools={
            <>
              {tab === "changes" && <small>I inserted · U updated · D deleted</small>}
              <Button look="small quiet" icon={RefreshCw} title="Refresh" onClick={() => setVersion(version + 1)} />
            </>
          }
        >
          <Rows sql={shown.sql} version={[version, tab !== "history" && table.changed_at].join()} otherwise="There are no rows." />
        </Card>
      )}
    </Page>
  );
}

function Columns({ table }: { table: Table }) {
  // Only a query tells a view's columns.
  const described = useQuery({
    queryKey: ["columns", idOf(table), table.columns],
    queryFn: async () =>
      table.columns.length > 0 ? table.columns : (await query({ sql: `from ${tableInSQL(table.space, table.name)} limit 0` }, 1)).columns,
    ...once,
  });
  const columns: Column<Result["columns"][number]>[] = [
    { title: "Column", width: grow(), cell: (column) => <strong>{column.name}</strong> },
    { title: "Type", width: grow(), cell: (column) => <code>{column.type?.toLowerCase()}</code> },
    {
      title: "Key",
      width: grow(80),
      cell: (column) =>
        table.key?.includes(column.name) && (
          <span className="pill idle">
            <KeyRound /> Key
          </span>
        ),
    },
  ];
  return <Loaded query={described}>{(rows) => <List label="Columns" className="card" columns={columns} rows={rows} />}</Loaded>;
}
