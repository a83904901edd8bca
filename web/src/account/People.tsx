import { queryOptions, useInfiniteQuery, useMutation, useQuery } from "@tanstack/react-query";
import { KeyRound, Plus, ShieldPlus, Trash2, UsersRound, X } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { cache, outline, session } from "../api/queries";
import { allSpaces, roles, useCan, type Role } from "../api/roles";
import { path } from "../shell/router";
import { Button, Field, Select, TextField } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { moment, words } from "../ui/format";
import { List, grow, type Column } from "../ui/List";
import { Menu } from "../ui/Menu";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Tokens } from "./Tokens";

type User = Schemas["User"];

export const grantText = ({ role, space }: Schemas["Grant"]) => `${words(role)} in ${space === allSpaces ? "all spaces" : space}`;

export function People({ tab }: { tab?: string }) {
  const who = useQuery(session).data;
  const views: Record<string, string> = useCan()("administrator")
    ? { users: "Users", tokens: "Tokens", audit: "Audit log" }
    : { tokens: "Tokens" };
  const shown = tab && Object.hasOwn(views, tab) ? tab : Object.keys(views)[0];
  return (
    <Page
      title="Access"
      note={`You are ${who?.user}: ${who?.grants.map(grantText).join(", ") || "no role yet"}.`}
      tabs={Object.entries(views).map(([name, label]) => ({ label, to: path(["people", name]), current: name === shown }))}
    >
      {shown === "users" ? <Users /> : shown === "audit" ? <Audit /> : <Tokens />}
    </Page>
  );
}

const users = queryOptions({ queryKey: ["users"], queryFn: () => answer(api.GET("/api/v1/users")) });
const changing = (call: Parameters<typeof answer>[0]) => answer(call).then(() => cache.invalidateQueries(users));

function Users() {
  const can = useCan();
  const owns = can("administrator", allSpaces);
  const [dialog, setDialog] = useState<{ for: "add" | "grant" | "password" | "remove"; user: string }>();
  const close = () => setDialog(undefined);
  const revoke = useMutation({
    mutationFn: (path: { user: string; space: string }) =>
      changing(api.DELETE("/api/v1/users/{user}/grants/{space}", { params: { path } })),
  });
  const grantsOf = ({ name: user, grants }: User) => (
    <div className="tags plain">
      {grants.map((grant) => (
        <span key={grant.space}>
          {grantText(grant)}
          {can("administrator", grant.space) && (
            <button aria-label={`Revoke ${grantText(grant)}`} onClick={() => revoke.mutate({ user, space: grant.space })}>
              <X />
            </button>
          )}
        </span>
      ))}
    </div>
  );
  const menuOf = ({ name: user }: User) => (
    <Menu
      label={`More for ${user}`}
      look="small quiet"
      items={[
        { label: "Grant a role…", icon: ShieldPlus, act: () => setDialog({ for: "grant", user }) },
        owns && { label: "Set the password…", icon: KeyRound, act: () => setDialog({ for: "password", user }) },
        owns && { label: "Remove…", icon: Trash2, danger: true, act: () => setDialog({ for: "remove", user }) },
      ]}
    />
  );
  const columns: Column<User>[] = [
    { title: "User", width: 240, cell: (user) => <strong>{user.name}</strong> },
    { title: "Roles", width: grow(), cell: grantsOf },
    { title: "Password", width: 110, cell: (user) => <span className="muted">{user.has_password ? "Set" : "None"}</span> },
    { title: "Actions", head: "", width: 52, right: true, cell: menuOf },
  ];
  return (
    <>
      {owns && (
        <div className="row">
          <Button icon={Plus} onClick={() => setDialog({ for: "add", user: "" })}>
            Add a user
          </Button>
        </div>
      )}
      <Loaded query={useQuery(users)}>
        {(all) =>
          all.length > 0 ? (
            <List label="Users" className="card" columns={columns} rows={all} keyOf={(user) => user.name} height={44} />
          ) : (
            <Empty icon={UsersRound} title="No users yet">
              Add one, and give them a role in a space.
            </Empty>
          )
        }
      </Loaded>
      {(dialog?.for === "add" || dialog?.for === "password") && <PasswordDialog existing={dialog.user} close={close} />}
      {dialog?.for === "grant" && <GrantDialog user={dialog.user} close={close} />}
      {dialog?.for === "remove" && (
        <FormDialog
          title={`Remove ${dialog.user}?`}
          verb="Remove"
          danger
          close={close}
          act={() => changing(api.DELETE("/api/v1/users/{user}", { params: { path: { user: dialog.user } } }))}
        >
          <p>Their roles, tokens and sessions end at once.</p>
        </FormDialog>
      )}
    </>
  );
}

function PasswordDialog({ existing, close }: { existing: string; close: () => void }) {
  const [user, setUser] = useState(existing);
  const [password, setPassword] = useState("");
  const act = () =>
    changing(
      existing
        ? api.PUT("/api/v1/users/{user}/password", { params: { path: { user } }, body: { password } })
        : api.POST("/api/v1/users", { body: { user, password } }),
    );
  return (
    <FormDialog title={existing ? `Password of ${user}` : "Add a user"} verb={existing ? "Set" : "Add"} act={act} close={close}>
      {!existing && <TextField label="Name" required value={user} onChange={setUser} />}
      <TextField
        label="Password"
        type="password"
        autoComplete="new-password"
        hint="Without one, they sign in by token or through your organization."
        value={password}
        onChange={setPassword}
      />
    </FormDialog>
  );
}

function GrantDialog({ user, close }: { user: string; close: () => void }) {
  const can = useCan();
  const spaces = [...(useQuery(outline).data?.spaces ?? []), allSpaces].filter((space) => can("administrator", space));
  const [space, setSpace] = useState(spaces[0] ?? "");
  const [role, setRole] = useState("viewer");
  const act = () =>
    changing(api.PUT("/api/v1/users/{user}/grants/{space}", { params: { path: { user, space } }, body: { role: role as Role } }));
  return (
    <FormDialog title={`Grant ${user} a role`} verb="Grant" act={act} close={close}>
      <Field label="Space">
        {(ids) => (
          <Select
            {...ids}
            value={space}
            onChange={setSpace}
            options={spaces.map((name) => [name, name === allSpaces ? "All spaces" : name])}
          />
        )}
      </Field>
      <Field
        label="Role"
        hint="A viewer reads. An integrator also runs and steers, a modeler also builds and deploys, and an administrator also grants roles."
      >
        {(ids) => <Select {...ids} value={role} onChange={setRole} options={roles.map((name) => [name, words(name)])} />}
      </Field>
    </FormDialog>
  );
}

const auditColumns: Column<Schemas["AuditEntry"]>[] = [
  { title: "Time", width: 180, cell: (entry) => moment(entry.time) },
  { title: "User", width: 150, cell: (entry) => entry.user },
  { title: "Action", width: 150, cell: (entry) => entry.action },
  {
    title: "Outcome",
    width: 110,
    cell: ({ outcome }) => (
      <span className={`pill ${{ done: "good", started: "busy", failed: "bad", denied: "warn" }[outcome]}`}>{words(outcome)}</span>
    ),
  },
  {
    title: "Detail",
    width: grow(),
    cell: (entry) => (
      <span className="muted" title={entry.detail}>
        {entry.detail}
      </span>
    ),
  },
];

function Audit() {
  const limit = 100;
  const query = useInfiniteQuery({
    queryKey: ["audit"],
    queryFn: ({ pageParam: before }) => answer(api.GET("/api/v1/audit", { params: { query: { before, limit } } })),
    initialPageParam: 0,
    getNextPageParam: (page) => (page.length < limit ? undefined : page.at(-1)?.id),
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {({ pages }) => <List label="Audit log" className="card" columns={auditColumns} rows={pages.flat()} more={query} />}
    </Loaded>
  );
}
