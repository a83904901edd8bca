import { useMutation, useQuery } from "@tanstack/react-query";
import { Ban, RotateCw } from "lucide-react";
import { idOf, type Run } from "../api/client";
import * as queries from "../api/queries";
import { useCan } from "../api/roles";
import { Grid } from "../data/Grid";
import { Link, navigate, path } from "../shell/router";
import { Button } from "../ui/controls";
import { bytes, count, moment, words } from "../ui/format";
import { Card, Facts, Page } from "../ui/Page";
import { Loaded, Notice } from "../ui/states";
import { Changes, Status } from "../ui/Status";
import { Elapsed } from "../ui/time";
import { ChainRun } from "./ChainRun";
import { Log } from "./Log";
import { ReplicatedObjects } from "./ReplicatedObjects";
import { triggerOf } from "./Runs";
import * as steer from "./steer";
import { Waits } from "./Waits";

const runLink = (id?: number | null) => id && <Link to={path(["runs", id])}>Run {id}</Link>;

const pairs = (values?: Record<string, string>) =>
  Object.entries(values ?? {})
    .map(([name, value]) => `${name} = ${value}`)
    .join(", ");

export function RunPage({ id }: { id: number }) {
  return (
    <Loaded query={useQuery(queries.run(id))}>
      {(run) => (
        <Page
          title={`Run ${run.id}`}
          kind={run.kind}
          badge={<Status status={run.status} />}
          note={
            run.kind === "selection" ? (
              run.name
            ) : (
              <>
                <Link to={path(["objects", idOf(run)])}>{run.name}</Link> in {run.space}
              </>
            )
          }
          actions={<RunAction run={run} />}
        >
          <Notice text={run.error} />
          <Waits run={run} />
          <Notice tone="busy" text={run.simulated ? "This run was simulated, and wrote nothing." : ""} />
          <Facts
            facts={{
              Started: moment(run.started_at),
              Duration: <Elapsed run={run} />,
              Trigger: triggerOf(run),
              "Part of": runLink(run.parent),
              "Retry of": runLink(run.retry_of),
              Refreshes: run.refreshes && count(run.refreshes),
              "Rows read": count(run.rows.read),
              "Rows changed": <Changes rows={run.rows} />,
              Size: run.bytes > 0 && bytes(run.bytes),
              Parameters: pairs(run.parameters),
              Outputs: pairs(run.outputs),
            }}
          />
          <Notice tone="busy" text={run.strategy && `${words(run.strategy)}: ${run.reason}`} />
          {run.tasks && <ChainRun run={run} />}
          {run.objects && <ReplicatedObjects objects={run.objects} space={run.space} />}
          {run.sample && (
            <Card title="Some of the rows that it would write">
              <Grid short result={{ columns: run.sample.columns.map((name) => ({ name })), rows: run.sample.rows }} />
            </Card>
          )}
          <Log run={run} />
        </Page>
      )}
    </Loaded>
  );
}

function RunAction({ run }: { run: Run }) {
  const can = useCan();
  const failed = run.status === "failed" || run.status === "cancelled";
  // Only an object's last run can be finished.
  const last = useQuery({ ...queries.object(idOf(run)), enabled: failed && run.kind !== "selection" }).data?.last_run;
  const cancel = useMutation({ mutationFn: () => steer.cancel(String(run.id)) });
  const retry = useMutation({ mutationFn: () => steer.retry(idOf(run)), onSuccess: (next) => navigate(path(["runs", next.id])) });
  if (!can("integrator", run.space)) return null;
  if (!run.ended_at)
    return (
      <Button icon={Ban} busy={cancel.isPending} onClick={() => cancel.mutate()}>
        Cancel
      </Button>
    );
  return (
    failed &&
    last?.id === run.id && (
      <Button icon={RotateCw} look="primary" busy={retry.isPending} onClick={() => retry.mutate()}>
        Retry
      </Button>
    )
  );
}
