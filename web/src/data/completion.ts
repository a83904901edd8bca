import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { tables } from "../api/queries";

/** Returns the tables and columns that SQL in a space can name. */
export function useCompletion(space?: string) {
  const { data } = useQuery(tables);
  return useMemo(() => {
    const bySpace = [...Map.groupBy(data ?? [], (table) => table.space)];
    const spaces = bySpace.map(
      ([name, members]) =>
        [name, Object.fromEntries(members.map((table) => [table.name, table.columns.map((column) => column.name)]))] as const,
    );
    return { spaces: Object.fromEntries(spaces), space };
  }, [data, space]);
}
