import { useEffect } from "react";

/** Acts on a key that is pressed with Ctrl or Cmd, unless what has the focus took it. */
export function useShortcut(key: string, act: () => void) {
  useEffect(() => {
    const listener = (event: KeyboardEvent) => {
      if (event.key !== key || !(event.ctrlKey || event.metaKey) || event.defaultPrevented) return;
      event.preventDefault();
      act();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, [key, act]);
}

/** Moves the focus among elements by the arrow keys. */
export function arrowAmong(elements: Iterable<HTMLElement>, event: { key: string; preventDefault(): void }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const list = [...elements];
  list[list.findIndex((element) => element === document.activeElement) + step]?.focus();
}
