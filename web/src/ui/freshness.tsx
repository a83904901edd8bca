import type { Schemas } from "../api/client";
import { Link, path } from "../shell/router";
import { duration, moment } from "./format";
import { Notice } from "./states";
import { Dash } from "./time";

export type Freshness = Pick<Schemas["Node"], "fresh_as_of" | "lag_ms" | "freshness" | "late" | "held_up" | "held_up_by">;

export const lagText = ({ lag_ms: lag, late }: Freshness) => (lag == null ? "" : duration(lag) + (late ? ", late" : ""));

export function Lag({ of }: { of: Freshness }) {
  if (!of.fresh_as_of) return <Dash />;
  return (
    <span className={of.late ? "warn" : undefined} title={`Complete as of ${moment(of.fresh_as_of)}`}>
      {lagText(of)}
    </span>
  );
}

/** A lag in a list, above the freshness that is asked for. */
export const LagCell = ({ of }: { of: Freshness }) => (
  <div>
    <Lag of={of} />
    {of.freshness && <small className="clip">freshness {of.freshness}</small>}
  </div>
);

export const freshnessFacts = (of: Freshness) => ({
  Freshness: of.freshness,
  Lag: of.fresh_as_of && <Lag of={of} />,
  "Complete as of": of.fresh_as_of && moment(of.fresh_as_of),
});

/** What something waits for, in the server's words, which begin with that object's name if the user may see it. */
export function HeldUp({ of: { held_up: why = "", held_up_by: by = "" } }: { of: Freshness }) {
  return (
    <span className="warn" title={why}>
      Held up: {by && <Link to={path(["objects", by])}>{by}</Link>}
      {why.slice(by.length)}
    </span>
  );
}

export const HeldUpNotice = ({ of }: { of: Freshness }) => <Notice tone="warn" text={of.held_up && <HeldUp of={of} />} />;
