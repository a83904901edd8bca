import { useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { useState, type KeyboardEvent } from "react";
import { idOf } from "../api/client";
import { objects, outline, tables } from "../api/queries";
import { Dialog } from "../ui/Dialog";
import { matching } from "../ui/format";
import { KindIcon, kindName } from "../ui/kinds";
import { useShortcut } from "../ui/shortcut";
import { navigate, path } from "./router";

const mostShown = 10;

/** Goes to any object, table or connection by its name. */
export function Jump() {
  const [open, setOpen] = useState(false);
  useShortcut("k", () => setOpen(true));
  return (
    <>
      <button className="jump" onClick={() => setOpen(true)} aria-label="Go to">
        <Search />
        <span>Go to…</span>
        <kbd>Ctrl K</kbd>
      </button>
      {open && <Finder close={() => setOpen(false)} />}
    </>
  );
}

function Finder({ close }: { close: () => void }) {
  const [text, setText] = useState("");
  const [at, setAt] = useState(0);
  const connections = useQuery(outline).data?.entries.filter((entry) => entry.kind === "connection");
  const found = [
    ...(useQuery(objects).data ?? []).map((o) => ({ ...o, to: path(["objects", idOf(o)]) })),
    ...(useQuery(tables).data ?? []).map((t) => ({ ...t, to: path(["tables", idOf(t)]) })),
    ...(connections ?? []).map((c) => ({ ...c, to: path(["edit", c.kind, c.name]) })),
  ]
    .filter(matching(text, idOf))
    .slice(0, mostShown);
  const go = (to?: string) => {
    if (!to) return;
    close();
    navigate(to);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (event.key === "Enter") go(found[at]?.to);
    else setAt((at + step) % found.length || 0);
  };
  return (
    <Dialog title="Go to" close={close}>
      <input
        role="combobox"
        aria-label="Name"
        aria-expanded
        aria-controls="found"
        aria-activedescendant={`found-${at}`}
        placeholder="A flow, chain, table or connection"
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          setAt(0);
        }}
        onKeyDown={onKeyDown}
      />
      <ul id="found" role="listbox" className="found">
        {found.map((item, i) => (
          <li key={item.to} id={`found-${i}`} role="option" aria-selected={i === at} onClick={() => go(item.to)}>
            <KindIcon kind={item.kind} />
            <span className="clip">{item.name}</span>
            <small>{[item.space, kindName(item.kind)].filter(Boolean).join(" · ")}</small>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p className="muted">Nothing has such a name.</p>}
    </Dialog>
  );
}
