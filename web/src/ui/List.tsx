import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef, type KeyboardEvent, type ReactNode } from "react";
import { arrowAmong } from "./shortcut";

export interface Column<T> {
  title: string;
  /** A track of a CSS grid, or pixels. */
  width: string | number;
  cell: (row: T) => ReactNode;
  right?: boolean;
  /** Stands in the header in place of the title. */
  head?: ReactNode;
}

/** A line across the list, above the rows of a group. */
export class Heading {
  constructor(
    readonly title: string,
    readonly note: string,
  ) {}
}

interface Props<T> {
  label: string;
  columns: Column<T>[];
  rows: (T | Heading)[];
  keyOf?: (row: T) => string | number;
  height?: number;
  className?: string;
  selected?: (row: T) => boolean;
  /** A query whose next page is fetched when the last rows come into view. */
  more?: { hasNextPage: boolean; isFetching: boolean; isError: boolean; fetchNextPage: () => unknown };
}

const headingHeight = 32;

export const grow = (least = 200) => `minmax(${least}px, 1fr)`;

/** A table that renders only the rows in view, however many it has. */
export function List<T>({ label, columns, rows, keyOf, height = 40, className = "", selected, more }: Props<T>) {
  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: (i) => (rows[i] instanceof Heading ? headingHeight : height),
    overscan: 6,
    initialRect: { width: 0, height: 400 },
  });
  useEffect(() => virtual.measure(), [virtual, rows]);
  const items = virtual.getVirtualItems();
  const fetchMore = items.at(-1)?.index === rows.length - 1 && more?.hasNextPage && !more.isFetching && !more.isError && more.fetchNextPage;
  useEffect(() => void (fetchMore && fetchMore()), [fetchMore]);
  const gridTemplateColumns = columns.map(({ width }) => (typeof width === "number" ? `${width}px` : width)).join(" ");
  const minWidth = columns.reduce((sum, { width }) => sum + Number(/\d+/.exec(String(width))?.[0]), 0);
  return (
    <div
      ref={scroller}
      className={`list ${className}`}
      role="table"
      aria-label={label}
      aria-rowcount={rows.length + 1}
      tabIndex={0}
      onKeyDown={moveFocus}
    >
      <div role="row" className="line titles" style={{ gridTemplateColumns, minWidth }}>
        {columns.map((column, i) => (
          <div key={i} role="columnheader" className={column.right ? "right" : undefined}>
            {column.head ?? column.title}
          </div>
        ))}
      </div>
      <div role="rowgroup" style={{ height: virtual.getTotalSize(), paddingTop: items[0]?.start, minWidth }}>
        {items.map(({ index, size }) => {
          const row = rows[index]!;
          return row instanceof Heading ? (
            <div key={"heading " + row.title} role="row" aria-rowindex={index + 2} className="line heading" style={{ height: size }}>
              <div role="rowheader">
                {row.title} <small>{row.note}</small>
              </div>
            </div>
          ) : (
            <div
              key={keyOf?.(row) ?? index}
              role="row"
              aria-rowindex={index + 2}
              aria-current={selected?.(row)}
              className="line"
              style={{ gridTemplateColumns, height: size }}
            >
              {columns.map((column, i) => (
                <div key={i} role="cell" className={column.right ? "right" : undefined}>
                  {column.cell(row)}
                </div>
              ))}
            </div>
          );
        })}
      </div>
    </div>
  );
}

/** The arrow keys go from row to row, where rows have something to focus. */
function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const firsts = [...event.currentTarget.querySelectorAll("[role=rowgroup] > *")].flatMap(
    (row) => row.querySelector<HTMLElement>("a, input, button") ?? [],
  );
  if (firsts.length > 0 && !event.defaultPrevented) arrowAmong(firsts, event);
}

/** Puts a heading above each group of rows, in the order in which the groups first appear. */
export function grouped<T>(rows: T[], groupOf: (row: T) => string): (T | Heading)[] {
  return [...Map.groupBy(rows, groupOf)].flatMap(([title, members]) => [new Heading(title, String(members.length)), ...members]);
}
