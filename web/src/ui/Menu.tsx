import { Ellipsis, type LucideIcon } from "lucide-react";
import { useId, useRef, useState, type ToggleEvent } from "react";
import { flushSync } from "react-dom";
import { Button } from "./controls";
import { arrowAmong } from "./shortcut";

export interface MenuItem {
  label: string;
  icon: LucideIcon;
  act: () => void;
  danger?: boolean;
}

interface Props {
  label: string;
  /** Without an icon, the button shows three dots and not its label. */
  icon?: LucideIcon;
  look?: string;
  items: (MenuItem | false | undefined)[];
}

const gap = 4;

export function Menu({ label, icon, look, items }: Props) {
  const id = useId();
  const button = useRef<HTMLButtonElement>(null);
  const [open, setOpen] = useState(false);
  const offered = items.filter((item) => !!item);
  const onToggle = ({ newState, currentTarget: menu }: ToggleEvent<HTMLDivElement>) => {
    flushSync(() => setOpen(newState === "open"));
    if (newState !== "open") return;
    const from = button.current!.getBoundingClientRect();
    const fitsBelow = from.bottom + menu.offsetHeight + gap < innerHeight;
    menu.style.top = `${fitsBelow ? from.bottom + gap : Math.max(from.top - menu.offsetHeight - gap, gap)}px`;
    menu.style.left = `${Math.max(from.right - menu.offsetWidth, gap * 2)}px`;
    menu.querySelector("button")?.focus();
  };
  if (offered.length === 0) return null;
  return (
    <>
      <Button ref={button} icon={icon ?? Ellipsis} look={look} title={label} popoverTarget={id} aria-haspopup="menu">
        {icon && <span className="clip">{label}</span>}
      </Button>
      <div
        id={id}
        popover="auto"
        role="menu"
        className="menu"
        onToggle={onToggle}
        onKeyDown={(event) => arrowAmong(event.currentTarget.querySelectorAll("button"), event)}
      >
        {open &&
          offered.map(({ label, icon: Icon, act, danger }) => (
            <button
              key={label}
              type="button"
              role="menuitem"
              className={danger ? "bad" : undefined}
              onClick={() => {
                document.getElementById(id)?.hidePopover();
                act();
              }}
            >
              <Icon />
              {label}
            </button>
          ))}
      </div>
    </>
  );
}
