import type { LucideIcon } from "lucide-react";
import { useState } from "react";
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
              <button key={id} draggable title={label} onDragStart={(event) => event.dataTransfer.setData(paletteType, id)} onClick={() => add(id)}>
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
