import { useMutation } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { answer, api } from "../api/client";
import { showsError } from "../api/queries";
import { Button, Field, Select } from "../ui/controls";
import { Card } from "../ui/Page";
import { Notice } from "../ui/states";
import { Fields } from "./Fields";
import { connectionOf } from "./grammar";
import { useEditing } from "./useDraft";
import { textOf } from "./value";

export function ConnectionEditor() {
  const { schema, connectionKeys, connectionTypes, value, set, request } = useEditing();
  const type = textOf(value.type).toLowerCase();
  const keys = connectionKeys[type] ?? [];
  const struct = connectionOf(schema, type, Object.keys(value));
  const takes = (type: string) => (key: string) => key === "description" || connectionKeys[type]?.includes(key);
  const retype = (type: string) => set({ type, ...Object.fromEntries(Object.entries(value).filter(([key]) => takes(type)(key))) });
  const test = useMutation({
    mutationFn: (tried: typeof request) => answer(api.POST("/api/v1/drafts/{kind}/{name}/test", tried)),
    ...showsError,
  });
  const current = test.variables === request;
  return (
    <div className="sheet">
      <Card title="Connection">
        <div className="inset stack">
          <Field label="Type">
            {(ids) => <Select {...ids} value={type} onChange={retype} options={connectionTypes.map(({ name, title }) => [name, title])} />}
          </Field>
          <Fields
            key={type}
            struct={struct}
            value={value}
            onChange={set}
            show={[...keys.filter((key) => struct.required.includes(key) || ["user", "password"].includes(key)), "description"]}
            hide={["type"]}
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
