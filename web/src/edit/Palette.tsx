import type { LucideIcon } from "lucide-react";
import { useState } from "react";
import { idOf, same } from "../api/client";
import { paletteType } from "../graph/Canvas";
import { SearchBox } from "../ui/controls";
import { count, matching } from "../ui/format";
import { KindIcon } from "../ui/kinds";

export interface Item {
  id: string;
  label: string;
  kind: string;
  icon?: LucideIcon;
}

const mostListed = 60;

/** Returns objects as items of two groups, each named as the given space has to name it. */
export function bySpace(
  title: string,
  objects: { kind: string; space: string; name: string }[],
  space: string,
  action: string,
): Record<string, Item[]> {
  const items = objects
    .map((o) => ({ kind: o.kind, label: same(o.space, space) ? o.name : idOf(o), own: same(o.space, space) }))
    .map((item) => ({ ...item, id: `${action}:${item.label}` }))
    .sort((a, b) => order.compare(a.label, b.label));
  return { [title]: items.filter((item) => item.own), "In other spaces": items.filter((item) => !item.own) };
}

const order = new Intl.Collator();

/** What can be put on a canvas, by dragging it there or by pressing it. */
export function Palette({ groups, add }: { groups: Record<string, Item[]>; add: (item: string) => void }) {
  const [search, setSearch] = useState("");
  return (
    <aside className="palette" aria-label="Palette">
      <SearchBox label="Find" value={search} onChange={setSearch} />
      {Object.entries(groups).map(([title, all]) => {
        const items = all.filter(matching(search, (item) => item.label));
        return (
          <section key={title} hidden={items.length === 0}>
            <h2>{title}</h2>
            {items.slice(0, mostListed).map(({ id, label, kind, icon }) => (
              <button
                key={id}
                draggable
                title={label}
                onDragStart={(event) => event.dataTransfer.setData(paletteType, id)}
                onClick={() => add(id)}
              >
                <KindIcon kind={kind} icon={icon} />
                <span className="clip">{label}</span>
              </button>
            ))}
            {items.length > mostListed && <small>and {count(items.length - mostListed)} more</small>}
          </section>
        );
      })}
    </aside>
  );
}
