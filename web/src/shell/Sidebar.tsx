import { useMutation, useQuery } from "@tanstack/react-query";
import {
  Activity,
  Blocks,
  ChartColumn,
  History,
  LogOut,
  Moon,
  Network,
  Rocket,
  SquareTerminal,
  Sun,
  SunMoon,
  Table2,
  UserRound,
  UsersRound,
} from "lucide-react";
import type { LucideIcon } from "lucide-react";
import { answer, api } from "../api/client";
import { cache, outline, plan, session } from "../api/queries";
import { useCan } from "../api/roles";
import { Menu } from "../ui/Menu";
import { Jump } from "./Jump";
import { Link, navigate } from "./router";
import { applyTheme } from "./theme";

/** The entry that stands for a section which has none of its own. */
const parents: Record<string, string> = { objects: "", edit: "build" };

export function Sidebar({ user, section }: { user: string; section: string }) {
  const can = useCan();
  const project = useQuery(outline).data;
  const changes = useQuery({ ...plan, enabled: can("modeler"), staleTime: 30_000 }).data?.changes.length;
  const signOut = useMutation({
    mutationFn: () => answer(api.DELETE("/api/v1/session")),
    onSuccess() {
      sessionStorage.clear();
      navigate("/", { force: true });
      return cache.invalidateQueries(session);
    },
  });
  const entry = (to: string, Icon: LucideIcon, label: string, count?: number) => (
    <Link to={"/" + to} aria-current={(parents[section] ?? section) === to ? "page" : undefined} title={label}>
      <Icon />
      <span>{label}</span>
      {count ? <b className="count">{count}</b> : null}
    </Link>
  );
  return (
    <aside className="sidebar">
      <div className="brand">
        <img src="/logo.svg" alt="weir" />
        <div>
          <strong>{project?.name ?? "weir"}</strong>
          <small>{project && project.environment + (project.protected ? " · protected" : "")}</small>
        </div>
      </div>
      <Jump />
      <nav aria-label="Sections">
        <h2>Operate</h2>
        {entry("", Activity, "Monitor")}
        {entry("runs", History, "Runs")}
        {entry("usage", ChartColumn, "Usage")}
        <h2>Explore</h2>
        {entry("lineage", Network, "Lineage")}
        {entry("tables", Table2, "Tables")}
        {entry("sql", SquareTerminal, "SQL")}
        <h2>Project</h2>
        {entry("build", Blocks, "Build")}
        {can("modeler") && entry("deploy", Rocket, "Deploy", changes)}
        {entry("people", UsersRound, "Access")}
      </nav>
      <Menu
        label={user}
        icon={UserRound}
        look="account"
        items={[
          { label: "Light theme", icon: Sun, act: () => applyTheme("light") },
          { label: "Dark theme", icon: Moon, act: () => applyTheme("dark") },
          { label: "Theme of the system", icon: SunMoon, act: () => applyTheme("system") },
          { label: "Sign out", icon: LogOut, act: () => signOut.mutate() },
        ]}
      />
    </aside>
  );
}
