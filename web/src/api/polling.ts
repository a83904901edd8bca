import { useEffect, useEffectEvent } from "react";
import { cache } from "./queries";

const shortestPause = 2000;
/** A server that is slow to answer gets this many times as long for other work. */
const pauseFactor = 10;

/**
 * Asks again and again while the page is visible, for what changes without an event, as lags do.
 * A query's own interval won't do: it starts over whenever an event changes the data.
 */
export function usePolling(ask: () => Promise<unknown>) {
  const askNow = useEffectEvent(ask);
  useEffect(() => {
    let stopped = false;
    const poll = async () => {
      const began = performance.now();
      // The event stream tells of a server that is lost.
      if (!document.hidden) await askNow().catch(() => undefined);
      if (!stopped) timer = setTimeout(() => void poll(), Math.max(shortestPause, pauseFactor * (performance.now() - began)));
    };
    let timer = setTimeout(() => void poll(), shortestPause);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }, []);
}

/** Keeps a query's data current. */
export const usePolled = ({ queryKey }: { queryKey: readonly unknown[] }) =>
  usePolling(() => cache.refetchQueries({ queryKey }, { cancelRefetch: false }));
