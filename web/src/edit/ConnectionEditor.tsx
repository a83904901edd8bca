import { useMutation } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { answer, api } from "../api/client";
import { showsError } from "../api/queries";
import { Button, Field, Select } from "../ui/controls";
import { Card } from "../ui/Page";
import { Notice } from "../ui/states";
import { Fields } from "./Fields";
import { structAt } from "./grammar";
import { useEditing } from "./useDraft";
import { textOf } from "./value";

const systems: Record<string, [name: string, example?: string]> = {
  postgres: ["PostgreSQL", "postgres://user:password@host:5432/database"],
  mysql: ["MySQL or MariaDB", "mysql://user:password@host:3306/database"],
  sqlite: ["SQLite"],
  hana: ["SAP HANA", "hdb://user:password@host:39017"],
  sqlserver: ["SQL Server", "sqlserver://user:password@host:1433?database=name"],
  odata: ["OData and SAP ODP", "https://host/sap/opu/odata/sap"],
  files: ["Files", "a folder, or s3://, gs://, azblob:// or sftp://"],
  kafka: ["Kafka"],
  spark: ["Spark Connect", "sc://host:15002"],
  smtp: ["E-mail (SMTP)", "smtp://user:password@host:587"],
  http: ["HTTP API or webhook", "https://host/path"],
};

export function ConnectionEditor() {
  const { schema, connectionKeys, value, set, request } = useEditing();
  const type = textOf(value.type).toLowerCase();
  const keys = connectionKeys[type] ?? [];
  const all = structAt(schema, "connections");
  const example = systems[type]?.[1];
  const struct = example ? { ...all, keys: { ...all.keys, url: { ...all.keys.url, description: `Such as ${example}` } } } : all;
  const takes = (type: string) => (key: string) => key === "description" || connectionKeys[type]?.includes(key);
  const retype = (type: string) => set({ type, ...Object.fromEntries(Object.entries(value).filter(([key]) => takes(type)(key))) });
  const test = useMutation({
    mutationFn: (tried: typeof request) => answer(api.POST("/api/v1/drafts/{kind}/{name}/test", tried)),
    ...showsError,
  });
  const current = test.variables === request;
  const types = Object.keys({ ...systems, ...connectionKeys }).filter((type) => type in connectionKeys);
  return (
    <div className="sheet">
      <Card title="Connection">
        <div className="inset stack">
          <Field label="Type">
            {(ids) => <Select {...ids} value={type} onChange={retype} options={types.map((type) => [type, systems[type]?.[0] ?? type])} />}
          </Field>
          <Fields
            key={type}
            struct={struct}
            value={value}
            onChange={set}
            show={[...keys.filter((key, i) => i === 0 || ["from", "user", "password"].includes(key)), "description"]}
            hide={Object.keys(all.keys).filter((key) => key === "type" || (!takes(type)(key) && !(key in value)))}
          />
          {current && <Notice tone={test.data?.ok ? "good" : "bad"} text={test.data?.message ?? test.error?.message} />}
        </div>
        <footer>
          <small className="grow">
            A password that you type is saved in <code>.env</code>, never in the YAML. <code>{"${NAME}"}</code> takes a variable.
          </small>
          <Button icon={PlugZap} busy={test.isPending} onClick={() => test.mutate(request)}>
            Test
          </Button>
        </footer>
      </Card>
    </div>
  );
}
