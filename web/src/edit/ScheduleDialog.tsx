import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { answer, api, idOf, same } from "../api/client";
import { objects, tables } from "../api/queries";
import { Button, Checkbox, Segments, TextField } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { Notice } from "../ui/states";
import { Ago, useSettled } from "../ui/time";
import { Fields } from "./Fields";
import { structAt } from "./grammar";
import { useEditing } from "./useDraft";
import { asMap, put, textOf, type Mapping, type Value } from "./value";

const days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const everyDay = [1, 2, 3, 4, 5, 6, 7];

/** Reads a cron line that is one time on some days of the week. */
function parseDaily(cron: string) {
  const [, minute, hour, week] = /^(\d\d?) (\d\d?) \* \* (\*|1-5|[1-7](?:,[1-7])*)$/.exec(cron) ?? [];
  if (!minute || !hour || !week) return undefined;
  return {
    time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`,
    on: week === "*" ? everyDay : week === "1-5" ? everyDay.slice(0, 5) : week.split(",").map(Number),
  };
}

function cronOf(time: string, on: number[]) {
  const [hour, minute] = time.split(":").map(Number);
  const week = on.toSorted().join();
  return `${minute} ${hour} * * ${on.length === 7 ? "*" : week === "1,2,3,4,5" ? "1-5" : week}`;
}

const firstCron = "0 2 * * *";

export function ScheduleDialog({
  schedule,
  onChange,
  close,
}: {
  schedule?: Value;
  onChange: (schedule?: Value) => void;
  close: () => void;
}) {
  const [value, set] = useState<Mapping>(
    schedule ? asMap(schedule, "cron") : { cron: firstCron, time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone },
  );
  const { schema, space } = useEditing();
  const names = (all?: { space?: string; name: string }[]) => all?.map((one) => (same(one.space ?? "", space) ? one.name : idOf(one)));
  const offers = {
    time_zone: Intl.supportedValuesOf("timeZone"),
    on_change: names(useQuery(tables).data),
    after: names(useQuery(objects).data),
  };
  const cron = textOf(value.cron);
  const daily = parseDaily(cron);
  const [mode, setMode] = useState(value.every ? "every" : daily ? "daily" : cron ? "cron" : "events");
  const switchTo = (next: string) => {
    const line = { cron: cron || firstCron, daily: daily ? cron : firstCron }[next];
    set(put(put(value, "cron", line), "every", next === "every" ? (value.every ?? "1h") : undefined));
    setMode(next);
  };
  const setDaily = (time: string, on: number[]) => time && on.length > 0 && set(put(value, "cron", cronOf(time, on)));
  const remove = () => {
    onChange(undefined);
    close();
  };
  return (
    <FormDialog
      wide
      title="Schedule"
      verb="Apply"
      act={() => onChange(value)}
      close={close}
      aside={schedule && <Button onClick={remove}>Remove the schedule</Button>}
    >
      <div className="pair">
        <div className="stack">
          <Segments
            label="Kind of schedule"
            value={mode}
            onChange={switchTo}
            options={[
              ["daily", "Daily"],
              ["every", "Interval"],
              ["cron", "Cron"],
              ["events", "Events only"],
            ]}
          />
          {mode === "daily" && daily && (
            <>
              <TextField label="At" type="time" value={daily.time} onChange={(time) => setDaily(time, daily.on)} />
              <div className="row days">
                {days.map((day, i) => (
                  <Checkbox
                    key={day}
                    value={daily.on.includes(i + 1)}
                    onChange={(on) => setDaily(daily.time, on ? [...daily.on, i + 1] : daily.on.filter((n) => n !== i + 1))}
                  >
                    {day}
                  </Checkbox>
                ))}
              </div>
            </>
          )}
          <Fields
            key={mode}
            struct={structAt(schema, "task_chains", "schedule")}
            value={value}
            onChange={set}
            show={[mode, ...(mode === "events" ? [] : ["time_zone"]), "on_change", "after"]}
            hide={["cron", "every"].filter((key) => key !== mode)}
            offers={offers}
          />
        </div>
        <NextRuns schedule={useSettled(value, 200)} />
      </div>
    </FormDialog>
  );
}

function NextRuns({ schedule }: { schedule: Mapping }) {
  const { data, error } = useQuery({
    queryKey: ["next", schedule],
    queryFn: () => answer(api.POST("/api/v1/drafts/schedule", { body: { schedule } })),
    placeholderData: keepPreviousData,
  });
  // The times come with their zone's offset, so their own digits are that zone's clock.
  const format = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });
  return (
    <section className="next" aria-label="Next runs">
      <h3>Next runs {data && <small>{data.time_zone}</small>}</h3>
      <Notice text={error?.message} />
      {data?.times.length === 0 && (
        <p className="muted">{schedule.cron || schedule.every ? "It never runs again." : "It has no times, and starts on its events."}</p>
      )}
      <ol>
        {data?.times.map((time) => (
          <li key={time}>
            <span className="grow">{format.format(new Date(time.slice(0, 10)))}</span>
            <strong>{time.slice(11, 19).replace(/:00$/, "")}</strong>
            <small>
              <Ago time={time} />
            </small>
          </li>
        ))}
      </ol>
    </section>
  );
}
