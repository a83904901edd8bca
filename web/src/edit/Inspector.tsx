import type { ReactNode } from "react";
import { Segments } from "../ui/controls";
import { Fields, type Offers } from "./Fields";
import { structAt } from "./grammar";
import { useEditing } from "./useDraft";

/** The panel beside an editor: the settings of the whole, or of the part that is selected. */
export function Inspector({ part, deselect, children }: { part?: string; deselect?: () => void; children: ReactNode }) {
  const whole = useEditing().kind === "task_chain" ? "Chain" : "Flow";
  return (
    <aside className="inspector" aria-label="Settings">
      <header>
        {part === undefined ? (
          <h2>Settings</h2>
        ) : (
          <Segments
            label="Settings of"
            value="part"
            onChange={(of) => of === "whole" && deselect?.()}
            options={[
              ["whole", whole],
              ["part", part],
            ]}
          />
        )}
      </header>
      <div>{children}</div>
    </aside>
  );
}

/** The declaration's own keys, but for those that its editor has a better way to set. */
export function OwnFields({ show, hide = [], offers }: { show: string[]; hide?: string[]; offers?: Offers }) {
  const { schema, kind, value, set } = useEditing();
  return (
    <Fields
      struct={structAt(schema, kind + "s")}
      value={value}
      onChange={set}
      show={[...show, "description"]}
      hide={[...hide, "schedule"]}
      offers={offers}
    />
  );
}
