import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useMemo, useState } from "react";
import { isNumeric, query, type Result } from "../api/sql";
import { Button } from "../ui/controls";
import { count, plural } from "../ui/format";
import { List, type Column } from "../ui/List";
import { Loaded } from "../ui/states";
import { csv, download } from "./csv";

type Row = Result["rows"][number];

const characterWidth = 7.4;
/** A cell shows one line, so more of a huge value would only slow the page. */
const mostCharacters = 500;

/** The rows of a result. */
export function Grid({ result, short }: { result: Result; short?: boolean }) {
  const columns = useMemo(
    () =>
      result.columns.map(({ name, type = "" }, i): Column<Row> => {
        const longest = Math.max(name.length, type.length * 0.85, 4, ...result.rows.slice(0, 100).map((row) => row[i]?.length ?? 0));
        return {
          title: name,
          head: (
            <>
              <span className="clip" title={name}>
                {name}
              </span>
              <small className="clip">{type.toLowerCase()}</small>
            </>
          ),
          width: Math.ceil(Math.min(longest * characterWidth + 28, 420)),
          right: isNumeric(type),
          cell: (row) => <Value value={row[i] ?? null} />,
        };
      }),
    [result],
  );
  return <List label="Rows" className={short ? "grid short" : "grid"} columns={columns} rows={result.rows} height={30} />;
}

function Value({ value }: { value: string | null }) {
  if (value === null) return <i className="faint">NULL</i>;
  const text = value.slice(0, mostCharacters);
  return <span title={text.length > 50 ? text : undefined}>{text}</span>;
}

export const describe = ({ rows, more }: Result) => (more ? `The first ${count(rows.length)} rows` : plural(rows.length, "row"));

const previewRows = 1000;

/** The first rows of a query, which is run again when the version changes. */
export function Rows({ sql, version, otherwise, short }: { sql: string; version?: string; otherwise: string; short?: boolean }) {
  const [asked, ask] = useState(version);
  const rows = useQuery({
    queryKey: ["rows", sql, asked],
    queryFn: ({ signal }) => query({ sql: `${sql} limit ${previewRows + 1}` }, previewRows, signal),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  // A table may change more often than its query can answer.
  if (asked !== version && !rows.isFetching) ask(version);
  return (
    <Loaded query={rows}>
      {(result) =>
        result.rows.length === 0 ? (
          <p className="inset muted">{otherwise}</p>
        ) : (
          <>
            <Grid result={result} short={short} />
            <footer>
              <small className="grow">{describe(result)}</small>
              <DownloadButton sql={sql} result={result} />
            </footer>
          </>
        )
      }
    </Loaded>
  );
}

/** What a spreadsheet's sheet holds, below the header. */
const mostDownloaded = 1_048_575;

/** Downloads a whole result, for which the query is run again if only a part was shown. */
export function DownloadButton({ sql, space, result }: { sql: string; space?: string; result: Result }) {
  const saving = useMutation({
    async mutationFn() {
      const whole = result.more ? await query({ sql, space }, mostDownloaded) : result;
      if (whole.more)
        throw new Error(`The result has more than ${count(mostDownloaded)} rows. Narrow the query, or use weir sql --format csv.`);
      download(csv(whole), "result.csv");
    },
  });
  return (
    <Button look="small" icon={Download} busy={saving.isPending} onClick={() => saving.mutate()}>
      Download CSV
    </Button>
  );
}
