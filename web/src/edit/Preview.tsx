import { useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { answer, api } from "../api/client";
import { once } from "../api/queries";
import { Grid, describe } from "../data/Grid";
import { Code } from "../ui/Code";
import { Button } from "../ui/controls";
import { Loading, Notice } from "../ui/states";
import type { useEditing } from "./useDraft";

export type Request = ReturnType<typeof useEditing>["request"];

/** The first rows of an unsaved flow or view, or of one of its steps. Without a request, nothing is run. */
export function usePreview(request: Request | undefined, step = "") {
  return useQuery({
    queryKey: ["preview", request, step],
    queryFn: ({ signal }) =>
      answer(api.POST("/api/v1/drafts/{kind}/{name}/preview", { params: request!.params, body: { ...request!.body, step }, signal })),
    enabled: !!request,
    ...once,
  });
}

interface Props {
  title: string;
  query: ReturnType<typeof usePreview>;
  run?: () => void;
  /** What it says until there is something to show. */
  idle: string;
  withSQL?: boolean;
}

export function Preview({ title, query: { data, error, isFetching }, run, idle, withSQL }: Props) {
  return (
    <div className="preview">
      <section aria-label="Preview">
        <header>
          <h2 className="clip">{title}</h2>
          <small className="grow">{data && describe(data)}</small>
          {run && (
            <Button look="small" icon={Play} busy={isFetching} onClick={run}>
              Preview
            </Button>
          )}
        </header>
        {error ? (
          <div className="inset">
            <Notice text={error.message} />
          </div>
        ) : data ? (
          <Grid result={data} />
        ) : isFetching ? (
          <Loading />
        ) : (
          <p className="inset muted">{idle}</p>
        )}
        {!!data?.log?.length && <pre className="printed">{data.log.join("\n")}</pre>}
      </section>
      {withSQL && (
        <section aria-label="SQL of the step">
          <header>
            <h2>SQL</h2>
          </header>
          <Code fill label="SQL of the step" language="sql" value={data?.sql ?? ""} />
        </section>
      )}
    </div>
  );
}
