import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { idOf, same } from "../api/client";
import { tables } from "../api/queries";

/** Returns a local table, unless it lies in another system or has yet to be made. It looks again once its flow has loaded. */
export function useStored(id: string, loaded?: boolean) {
  const { data, refetch } = useQuery({ ...tables, staleTime: 5000 });
  useEffect(() => void (loaded && refetch({ cancelRefetch: false })), [loaded, refetch]);
  return data?.find((table) => same(idOf(table), id));
}
