import { useMutation } from "@tanstack/react-query";
import {
  Ban,
  FastForward,
  Pause,
  Pencil,
  Play,
  RefreshCw,
  RotateCw,
  Rocket,
  Settings2,
  ShieldCheck,
  SlidersHorizontal,
  Unplug,
} from "lucide-react";
import { useState, type ComponentType } from "react";
import { idOf, type ObjectStatus } from "../api/client";
import { useCan } from "../api/roles";
import { navigate, path } from "../shell/router";
import { Button } from "../ui/controls";
import { Menu, type MenuItem } from "../ui/Menu";
import * as steer from "./steer";
import { ReloadDialog, RunDialog, SettingsDialog, StopDialog, VerifyDialog, type SteerProps } from "./SteerDialogs";

/** Returns what is wrong with an object now, if anything. */
export function troubleOf(o: ObjectStatus) {
  if (o.status === "failed") return o.last_run?.error ?? o.error;
  if (o.status !== "active" && o.status !== "retrying") return undefined;
  return (o.status === "retrying" && (o.error || o.last_run?.error)) || o.objects?.find((part) => part.status === "failed")?.error;
}

/** Reports whether an object is a remote table without a replica, which has nothing to run. */
export const isLive = (o: ObjectStatus) => o.kind === "remote_table" && !o.objects;

/** What can be done to an object in its state: the likeliest thing as a button, and the rest in a menu. */
export function Actions({ object: o, small }: { object: ObjectStatus; small?: boolean }) {
  const can = useCan();
  const [dialog, setDialog] = useState<{ View: ComponentType<SteerProps> }>();
  const acting = useMutation({ mutationFn: (act: (id: string) => Promise<unknown>) => act(idOf(o)) });
  // It may take long, and must not keep anyone from pausing meanwhile.
  const catchingUp = useMutation({ mutationFn: steer.catchUp });
  const now = (act: (id: string) => Promise<unknown>) => () => acting.mutate(act);
  const ask = (View: ComponentType<SteerProps>) => () => setDialog({ View });

  const deployed = o.status !== "not_deployed";
  const steers = deployed && !isLive(o) && can("integrator", o.space);
  const underWay = !!o.last_run && !o.last_run.ended_at;
  const replicates = o.objects !== undefined;
  const continuous = underWay && o.last_run?.continuous;
  const keepsTable = replicates || (o.watermarks !== undefined && o.kind !== "data_flow");
  const pause = { label: "Pause", icon: Pause, act: now(steer.pause) };
  const [first, ...rest] = [
    !deployed && can("modeler", o.space) && { label: "Deploy", icon: Rocket, act: () => navigate("/deploy") },
    ...(steers
      ? [
          o.status === "paused" && { label: "Resume", icon: Play, act: now(steer.resume) },
          replicates && o.status === "active" && pause,
          !replicates && continuous && { label: "Run now", icon: Play, act: now(steer.run) },
          underWay && { label: "Cancel", icon: Ban, act: now(steer.cancel) },
          replicates &&
            continuous &&
            o.status !== "paused" && { label: "Catch up", icon: FastForward, act: () => catchingUp.mutate(idOf(o)) },
          o.status === "failed" && { label: "Retry", icon: RotateCw, act: now(steer.retry) },
          !underWay && o.status !== "paused" && { label: "Run", icon: Play, act: now(steer.run) },
          !underWay && !replicates && { label: "Run with…", icon: SlidersHorizontal, act: ask(RunDialog) },
          replicates && o.status !== "paused" && o.status !== "active" && pause,
          keepsTable && { label: "Reload…", icon: RefreshCw, act: ask(ReloadDialog) },
          keepsTable && { label: "Verify…", icon: ShieldCheck, act: ask(VerifyDialog) },
          replicates && { label: "Run settings…", icon: Settings2, act: ask(SettingsDialog) },
          replicates && o.status !== "stopped" && { label: "Stop…", icon: Unplug, act: ask(StopDialog), danger: true },
        ]
      : []),
  ].filter((item): item is MenuItem => !!item);
  const edit = small && can("modeler", o.space) && { label: "Edit", icon: Pencil, act: () => navigate(path(["edit", o.kind, idOf(o)])) };
  return (
    <div className="row actions">
      {first && (
        <Button icon={first.icon} look={small ? "small" : "primary"} busy={acting.isPending} onClick={first.act}>
          {first.label}
        </Button>
      )}
      <Menu label={`More for ${o.name}`} look={small ? "small quiet" : ""} items={[edit, ...rest]} />
      {dialog && <dialog.View object={o} close={() => setDialog(undefined)} />}
    </div>
  );
}
