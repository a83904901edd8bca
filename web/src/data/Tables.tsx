import { useQuery } from "@tanstack/react-query";
import { SearchX, Table2 } from "lucide-react";
import { useMemo } from "react";
import { idOf, type Table } from "../api/client";
import { usePolled } from "../api/polling";
import { tables } from "../api/queries";
import { Link, path, useParam } from "../shell/router";
import { SearchBox } from "../ui/controls";
import { count, matching } from "../ui/format";
import { HeldUp, LagCell } from "../ui/freshness";
import { Named } from "../ui/kinds";
import { List, grouped, grow, type Column } from "../ui/List";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Ago, Dash } from "../ui/time";

export const writerLink = ({ writer }: Table) =>
  writer && (
    <Link className="plain" to={path(["objects", idOf(writer)])}>
      {writer.name}
    </Link>
  );

const columns: Column<Table>[] = [
  {
    title: "Name",
    width: grow(220),
    cell: (table) => (
      <Named kind={table.kind} note={table.held_up && <HeldUp of={table} />}>
        <Link to={path(["tables", idOf(table)])}>{table.name}</Link>
      </Named>
    ),
  },
  { title: "Written by", width: 220, cell: (table) => writerLink(table) ?? <Dash /> },
  { title: "Columns", width: 100, right: true, cell: (table) => table.columns.length || <Dash /> },
  { title: "Rows", width: 140, right: true, cell: (table) => (table.rows === undefined ? <Dash /> : count(table.rows)) },
  { title: "Last change", width: 140, right: true, cell: (table) => <Ago time={table.changed_at} /> },
  { title: "Lag", width: 140, right: true, cell: (table) => <LagCell of={table} /> },
];

export function Tables() {
  const query = useQuery(tables);
  usePolled(tables);
  const [search, setSearch] = useParam("q");
  const rows = useMemo(() => {
    const named = matching<Table>(search, (table) => `${idOf(table)} ${table.columns.map((column) => column.name).join(" ")}`);
    return grouped(query.data?.filter(named) ?? [], (table) => table.space);
  }, [query.data, search]);
  return (
    <Page title="Tables" actions={<SearchBox label="Find a table or column" value={search} onChange={setSearch} />}>
      <Loaded query={query}>
        {(all) =>
          rows.length > 0 ? (
            <List label="Tables" className="card" columns={columns} rows={rows} keyOf={idOf} height={52} />
          ) : all.length > 0 ? (
            <Empty icon={SearchX} title="No table or column has such a name" />
          ) : (
            <Empty icon={Table2} title="No tables yet">
              A flow creates its tables when it first runs. Start one in the <Link to="/">monitor</Link>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
