import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { browse } from "../api/queries";
import { Card } from "../ui/Page";
import { CodeInput } from "./inputs";
import { Inspector, OwnFields } from "./Inspector";
import { Preview, usePreview } from "./Preview";
import { useEditing } from "./useDraft";
import { put, textOf } from "./value";

/** A table or a remote table, which is nothing but settings. */
export function FormEditor() {
  const { kind, value } = useEditing();
  const listing = useQuery(browse(textOf(value.connection), textOf(value.container))).data;
  return (
    <div className="sheet">
      <Card title="Settings">
        <div className="inset">
          <OwnFields
            show={kind === "table" ? ["history", "open"] : ["connection", "container", "object", "access"]}
            offers={{ container: listing?.containers, object: listing?.objects?.map((object) => object.name) }}
          />
        </div>
      </Card>
    </div>
  );
}

const usual: Record<string, string[]> = {
  transformation_flow: ["target", "key", "freshness"],
  view: ["persist"],
  procedure: ["parameters", "outputs"],
};

/** A transformation, view or procedure that is one piece of SQL or Python. */
export function ScriptEditor() {
  const { kind, value, set, request } = useEditing();
  const key = ["sql_file", "python"].find((key) => key in value) ?? "sql";
  // A query may be costly, so it is run when asked for and not with every key.
  const [asked, ask] = useState<typeof request>();
  const preview = usePreview(asked);
  const run = kind === "procedure" ? undefined : () => (asked === request ? void preview.refetch() : ask(request));
  return (
    <>
      <div className="main">
        <CodeInput
          fill
          label={key === "python" ? "Python" : "SQL"}
          language={key === "python" ? key : "sql"}
          value={value[key]}
          onChange={(text) => set(put(value, key, text))}
          onRun={run}
        />
        {run && (
          <Preview
            title="Preview"
            query={preview}
            run={run}
            idle="Preview, or Ctrl Enter, shows the query's first rows. Nothing is written."
          />
        )}
      </div>
      <Inspector>
        <OwnFields
          show={[...(usual[kind] ?? []), ...(value.persist ? ["freshness"] : [])]}
          hide={["sql", "sql_file", "steps", "python"]}
          offers={{ key: preview.data?.columns.map((column) => column.name) }}
        />
      </Inspector>
    </>
  );
}
