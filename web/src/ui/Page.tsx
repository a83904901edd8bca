import { useEffect, type ReactNode } from "react";
import { Link } from "../shell/router";
import { KindIcon } from "./kinds";

interface Props {
  title: string;
  kind?: string;
  /** What stands after the title, and what below it. */
  badge?: ReactNode;
  note?: ReactNode;
  actions?: ReactNode;
  tabs?: Tab[];
  /** With flush, the content reaches the edges and does not scroll. */
  flush?: boolean;
  children: ReactNode;
}

export interface Tab {
  label: string;
  to: string;
  current: boolean;
}

export function Page({ title, kind, badge, note, actions, tabs, flush, children }: Props) {
  useEffect(() => {
    document.title = `${title} · weir`;
  }, [title]);
  return (
    <>
      <header className="head">
        <div className="headline">
          {kind && <KindIcon kind={kind} />}
          <div className="titles">
            <div className="row">
              <h1 className="clip">{title}</h1>
              {badge}
            </div>
            {note && <p className="clip">{note}</p>}
          </div>
          <div className="row">{actions}</div>
        </div>
        {tabs && (
          <nav className="tabs" aria-label="Views">
            {tabs.map(({ label, to, current }) => (
              <Link key={label} to={to} aria-current={current ? "page" : undefined}>
                {label}
              </Link>
            ))}
          </nav>
        )}
      </header>
      <div className={flush ? "body flush" : "body"}>{children}</div>
    </>
  );
}

export function Card({
  title,
  tools,
  children,
  className = "",
}: {
  title: string;
  tools?: ReactNode;
  children: ReactNode;
  className?: string;
}) {
  return (
    <section className={`card ${className}`} aria-label={title}>
      <header>
        <h2 className="clip">{title}</h2>
        <div className="row">{tools}</div>
      </header>
      {children}
    </section>
  );
}

/** Figures side by side. One without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([label, value]) =>
          !!value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
