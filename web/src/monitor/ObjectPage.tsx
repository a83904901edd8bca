import { useMutation, useQuery } from "@tanstack/react-query";
import { Cloud, Network, Pause, Pencil, Play, Rocket } from "lucide-react";
import { about, answer, api, idOf, qualified, same, type ObjectStatus } from "../api/client";
import { pollStatus } from "../api/live";
import { usePolling } from "../api/polling";
import * as queries from "../api/queries";
import { useCan } from "../api/roles";
import { useStored } from "../data/stored";
import { Link, path } from "../shell/router";
import { Code } from "../ui/Code";
import { Button, LinkButton } from "../ui/controls";
import { bytes, count, describeSchedule, words } from "../ui/format";
import { HeldUpNotice, freshnessFacts } from "../ui/freshness";
import { kindName } from "../ui/kinds";
import { Card, Facts, Page } from "../ui/Page";
import { Empty, Loaded, Notice } from "../ui/states";
import { Status } from "../ui/Status";
import { Ago, Dash, Elapsed } from "../ui/time";
import { Actions, isLive, troubleOf } from "./Actions";
import { ChainRun } from "./ChainRun";
import { PulseCharts, RunCharts } from "./charts";
import { ReplicatedObjects } from "./ReplicatedObjects";
import { RunList } from "./Runs";
import { Transformation } from "./Transformation";
import { Waits } from "./Waits";

export function ObjectPage({ id, tab = "" }: { id: string; tab?: string }) {
  const can = useCan();
  // The monitor's copy is shown while the source is being asked for the rest.
  const listed = () => queries.cache.getQueryData(queries.objects.queryKey)?.find((o) => same(idOf(o), id));
  const status = useQuery({ ...queries.object(id), placeholderData: listed });
  usePolling(() => pollStatus(id));
  const entries = useQuery(queries.outline).data?.entries;
  const tabs = Object.entries({ "": "Overview", runs: "Runs", definition: "Definition" });
  return (
    <Loaded query={status}>
      {(o) => (
        <Page
          title={o.name}
          kind={o.kind}
          badge={<Status status={o.status} />}
          note={[`${kindName(o.kind)} in ${o.space}`, entries?.find((entry) => idOf(entry) === idOf(o))?.description]
            .filter(Boolean)
            .join(" · ")}
          tabs={tabs.map(([name, label]) => ({ label, to: path(["objects", idOf(o), name].filter(Boolean)), current: name === tab }))}
          actions={
            <>
              {o.kind !== "task_chain" && (
                <LinkButton icon={Network} to={path(["lineage"], { focus: idOf(o) })}>
                  Lineage
                </LinkButton>
              )}
              {can("modeler", o.space) && (
                <LinkButton icon={Pencil} to={path(["edit", o.kind, idOf(o)])}>
                  Edit
                </LinkButton>
              )}
              <Actions object={o} />
            </>
          }
        >
          {tab === "runs" ? (
            <RunList name={idOf(o)} />
          ) : tab === "definition" ? (
            <Definition kind={o.kind} space={o.space} name={o.name} />
          ) : (
            <Overview object={o} />
          )}
        </Page>
      )}
    </Loaded>
  );
}

function Overview({ object: o }: { object: ObjectStatus }) {
  const run = o.last_run;
  const target = useStored(qualified(o.target ?? "", o.space), o.loaded);
  if (isLive(o) && o.status !== "not_deployed") {
    return (
      <Empty icon={Cloud} title="It is read live" action={<LinkButton to={path(["tables", idOf(o)])}>Show its rows</LinkButton>}>
        Every query asks the source. To keep a copy, set its access to snapshot or real_time.
      </Empty>
    );
  }
  if (o.status === "not_deployed") {
    return (
      <Empty icon={Rocket} title="Not deployed yet">
        It is in the project's files. A deploy shows what it will do, and then lets it run.
      </Empty>
    );
  }
  return (
    <>
      <Notice text={troubleOf(o)}>
        {run && (
          <LinkButton look="small" to={path(["runs", run.id])}>
            See the log
          </LinkButton>
        )}
      </Notice>
      <Notice tone="warn" text={o.log_warning ?? (troubleOf(o) ? "" : o.error)} />
      <HeldUpNotice of={o} />
      <Waits run={run} />
      <Facts
        facts={{
          [run && !run.ended_at ? "Started" : "Last run"]: run ? (
            <Link to={path(["runs", run.id])}>
              <Ago time={run.started_at} />
            </Link>
          ) : (
            "Never"
          ),
          Duration: run && <Elapsed run={run} />,
          Refreshes: run?.refreshes && count(run.refreshes),
          ...freshnessFacts(o),
          "Last change applied": o.applied_at && <Ago time={o.applied_at} />,
          "Slower side": o.bottleneck && words(o.bottleneck),
          "Log kept by the source": o.retained_bytes != null && bytes(o.retained_bytes),
          Target: target ? <Link to={path(["tables", idOf(target)])}>{target.name}</Link> : o.target,
          "Rows in the target": o.loaded && count(o.target_rows ?? 0),
          "Next run": <NextRun object={o} />,
        }}
      />
      {run?.tasks && <ChainRun run={run} />}
      {run?.continuous ? o.objects && <PulseCharts id={idOf(o)} /> : run && <RunCharts id={idOf(o)} />}
      {o.objects && <ReplicatedObjects objects={o.objects} space={o.space} flow={o} />}
      {o.watermarks && o.kind !== "data_flow" && <Transformation object={o} />}
    </>
  );
}

function NextRun({ object: o }: { object: ObjectStatus }) {
  const can = useCan();
  const schedule = useQuery(queries.schedules).data?.find((s) => idOf(s) === idOf(o));
  const toggle = useMutation({
    mutationFn: (paused: boolean) => answer(api.PATCH("/api/v1/schedules/{name}", { ...about(idOf(o)), body: { paused } })),
    onSuccess: () => queries.cache.invalidateQueries(queries.schedules),
  });
  if (!schedule) return o.last_run?.continuous ? "Continuous" : <Dash />;
  return (
    <span className="row">
      {schedule.paused ? "Schedule paused" : o.next_run && <Ago time={o.next_run} />}
      <code title={schedule.time_zone}>{describeSchedule(schedule)}</code>
      {can("integrator", o.space) && (
        <Button
          look="small quiet"
          icon={schedule.paused ? Play : Pause}
          title={schedule.paused ? "Resume the schedule" : "Pause the schedule"}
          onClick={() => toggle.mutate(!schedule.paused)}
        />
      )}
    </span>
  );
}

/** An object as its file has it. */
export function Definition({ kind, space, name }: { kind: string; space: string; name: string }) {
  return (
    <Loaded query={useQuery(queries.declaration(kind, space, name))}>
      {({ file, line, yaml, scripts }) => (
        <>
          <Card title={line ? `${file}, line ${line}` : file}>
            <Code label="Definition" language="yaml" value={yaml.trimEnd()} />
          </Card>
          {Object.entries(scripts).map(([script, text]) => (
            <Card key={script} title={script}>
              <Code label={script} language={script.endsWith(".py") ? "python" : "sql"} value={text.trimEnd()} />
            </Card>
          ))}
        </>
      )}
    </Loaded>
  );
}
