import { useMutation, useQuery } from "@tanstack/react-query";
import { CircleCheck, Rocket, ShieldCheck, Undo2 } from "lucide-react";
import { useState } from "react";
import { answer, api, idOf, type Schemas } from "../api/client";
import { plan, refresh, showsError } from "../api/queries";
import { allSpaces, useCan } from "../api/roles";
import { navigate, useParam } from "../shell/router";
import { Button, Checkbox, LinkButton } from "../ui/controls";
import { count, plural, words } from "../ui/format";
import { Named, kindName } from "../ui/kinds";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded, Notice } from "../ui/states";
import { toast } from "../ui/toast";

type Plan = Schemas["Plan"];

const tones: Record<string, string> = {
  create: "good",
  update: "busy",
  rename: "busy",
  remove: "bad",
  discard: "bad",
  reload: "warn",
  release: "warn",
};
const mostListed = 300;

/** Shows what a deploy or a rollback would do, and then does it. */
export function Deploy() {
  const can = useCan();
  const [mode, setMode] = useParam("mode");
  const rollback = mode === "rollback";
  const planned = useQuery({
    queryKey: rollback ? ["plan", mode] : plan.queryKey,
    queryFn: () => answer(api.GET("/api/v1/plan", { params: { query: { rollback } } })),
    refetchOnMount: "always",
  });
  const check = useMutation({ mutationFn: () => answer(api.GET("/api/v1/check")) });
  const actions = rollback ? (
    <Button onClick={() => setMode("", false)}>Back to the deploy</Button>
  ) : (
    <>
      {can("modeler", allSpaces) && (
        <Button icon={ShieldCheck} busy={check.isPending} onClick={() => check.mutate()}>
          Check SQL and sources
        </Button>
      )}
      {(planned.data?.version ?? 0) > 1 && (
        <Button icon={Undo2} onClick={() => setMode("rollback", false)}>
          Roll back…
        </Button>
      )}
    </>
  );
  const version = planned.data?.version;
  return (
    <Page
      title={rollback ? "Roll back" : "Deploy"}
      note={version ? `Version ${version} is in force in ${planned.data?.environment}.` : undefined}
      actions={actions}
    >
      <Notice tone="good" text={check.data?.ok ? `No problem was found in ${plural(check.data.objects, "object")}.` : ""} />
      <Notice text={check.data?.problems.map((problem) => problem.message).join("\n")} />
      <Loaded query={planned.isError ? { ...planned, data: undefined } : planned}>
        {(shown) =>
          shown.changes.length > 0 ? (
            <Changes
              key={mode}
              shown={shown}
              rollback={rollback}
              planAgain={async () => (await planned.refetch({ throwOnError: true })).data}
            />
          ) : (
            <Empty icon={CircleCheck} title="Everything is deployed" action={<LinkButton to="/">Go to the monitor</LinkButton>}>
              What is in force equals the project's files.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Changes({ shown, rollback, planAgain }: { shown: Plan; rollback: boolean; planAgain: () => Promise<Plan | undefined> }) {
  const [lossy, setLossy] = useState(false);
  const apply = useMutation({
    async mutationFn() {
      if (JSON.stringify(await planAgain()) !== JSON.stringify(shown)) {
        setLossy(false);
        throw new Error("The files have changed meanwhile, so nothing was deployed. This is the new plan.");
      }
      return answer(api.POST(rollback ? "/api/v1/deployments/rollback" : "/api/v1/deployments", { body: { allow_data_loss: lossy } }));
    },
    onSuccess(done) {
      toast(`Version ${done.version} is in force.`);
      void refresh();
      navigate("/");
    },
    ...showsError,
  });
  const { changes } = shown;
  // Nothing that loses data is left off the list.
  const listed = changes.filter((change, i) => i < mostListed || change.effects?.some((effect) => effect.action === "discard"));
  return (
    <>
      <Notice text={apply.error?.message} />
      <Notice tone="warn" text={shown.warnings?.join("\n")} />
      <Card title={`Plan: ${plural(changes.length, "change")}`}>
        <ul className="plan">
          {listed.map((change) => (
            <Change key={change.kind + idOf(change)} change={change} />
          ))}
          {listed.length < changes.length && <li className="muted">and {count(changes.length - listed.length)} more</li>}
        </ul>
        <footer>
          <span className="grow">
            {shown.data_loss ? (
              <Checkbox value={lossy} onChange={setLossy}>
                Discard the data that the plan names
              </Checkbox>
            ) : (
              <small>No data is lost.</small>
            )}
          </span>
          <Button
            icon={rollback ? Undo2 : Rocket}
            look={shown.data_loss ? "danger" : "primary"}
            disabled={shown.data_loss && !lossy}
            busy={apply.isPending}
            onClick={() => apply.mutate()}
          >
            {rollback ? "Roll back" : "Deploy"}
          </Button>
        </footer>
      </Card>
    </>
  );
}

function Change({ change }: { change: Schemas["Change"] }) {
  return (
    <li>
      <span className={`pill ${tones[change.action]}`}>{words(change.action)}</span>
      <Named kind={change.kind} note={[kindName(change.kind), change.space].filter(Boolean).join(" in ")}>
        <strong>{change.from ? `${change.from} → ${change.name}` : change.name}</strong>
      </Named>
      <div>
        {change.keys && <p className="muted">Changes {change.keys.join(", ")}</p>}
        {change.effects?.map(({ action, object, reason }) => (
          <p key={action + object}>
            <strong className={tones[action]}>{words(action)}</strong> {object}
            {reason && <span className="muted">: {reason}</span>}
          </p>
        ))}
      </div>
    </li>
  );
}
