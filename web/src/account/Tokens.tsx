import { queryOptions, useMutation, useQuery } from "@tanstack/react-query";
import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { answer, api, type Schemas } from "../api/client";
import { cache, session } from "../api/queries";
import { allSpaces, useCan } from "../api/roles";
import { Button, TextField } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { List, grow, type Column } from "../ui/List";
import { Empty, Loaded, Notice } from "../ui/states";
import { Ago } from "../ui/time";

const tokens = queryOptions({ queryKey: ["tokens"], queryFn: () => answer(api.GET("/api/v1/tokens")) });

export function Tokens() {
  const [asking, setAsking] = useState(false);
  const [made, setMade] = useState<string>();
  const revoke = useMutation({
    mutationFn: (id: number) => answer(api.DELETE("/api/v1/tokens/{id}", { params: { path: { id } } })),
    onSuccess: () => cache.invalidateQueries(tokens),
  });
  const columns: Column<Schemas["Token"]>[] = [
    { title: "User", width: 200, cell: (token) => <strong>{token.user}</strong> },
    { title: "Label", width: grow(), cell: (token) => token.label },
    { title: "Made", width: 130, cell: (token) => <Ago time={token.created_at} /> },
    { title: "Last used", width: 130, cell: (token) => <Ago time={token.used_at} /> },
    { title: "Expires", width: 130, cell: (token) => <Ago time={token.expires_at} /> },
    {
      title: "Actions",
      head: "",
      width: 100,
      right: true,
      cell: (token) => (
        <Button look="small" onClick={() => revoke.mutate(token.id)}>
          Revoke
        </Button>
      ),
    },
  ];
  return (
    <>
      <div className="row">
        <Button icon={Plus} onClick={() => setAsking(true)}>
          Make a token
        </Button>
      </div>
      <Notice tone="good" text={made && `Copy the token now, as it is not shown again:\n${made}`} />
      <Loaded query={useQuery(tokens)}>
        {(all) =>
          all.length > 0 ? (
            <List label="Tokens" className="card" columns={columns} rows={all} keyOf={(token) => token.id} height={44} />
          ) : (
            <Empty icon={KeyRound} title="No tokens">
              A token signs in to the API, and is the password of the SQL endpoint.
            </Empty>
          )
        }
      </Loaded>
      {asking && <TokenDialog onMade={setMade} close={() => setAsking(false)} />}
    </>
  );
}

function TokenDialog({ onMade, close }: { onMade: (token?: string) => void; close: () => void }) {
  const me = useQuery(session).data?.user ?? "";
  const forOthers = useCan()("administrator", allSpaces);
  const [body, setBody] = useState({ user: forOthers ? "" : me, label: "", expires: "90d" });
  const act = async () => {
    onMade((await answer(api.POST("/api/v1/tokens", { body }))).token);
    await cache.invalidateQueries(tokens);
  };
  return (
    <FormDialog title="Make a token" verb="Make" act={act} close={close}>
      {forOthers && <TextField label="User" required value={body.user} onChange={(user) => setBody({ ...body, user })} />}
      <TextField label="Label" hint="What it is for." value={body.label} onChange={(label) => setBody({ ...body, label })} />
      <TextField
        label="Expires after"
        hint="Such as 90d. Empty is never."
        value={body.expires}
        onChange={(expires) => setBody({ ...body, expires })}
      />
    </FormDialog>
  );
}
