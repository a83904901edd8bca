import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { answer, api, same } from "../api/client";
import { once } from "../api/queries";
import { Checkbox } from "../ui/controls";
import { Notice } from "../ui/states";
import { Fields } from "./Fields";
import { structAt } from "./grammar";
import { useEditing } from "./useDraft";
import { asList, asMap, asTexts, put, shortened, textOf, type Mapping, type Value } from "./value";

interface Props {
  connection: string;
  container: string;
  object: Value;
  onChange: (object: Value) => void;
}

/** One object of a replication flow: its filter, its columns and all else that it may set for itself. */
export function ObjectSettings({ connection, container, object, onChange }: Props) {
  const own = asMap(object, "name");
  const change = (map: Mapping) => onChange(shortened(map, "name"));
  const query = { container: textOf(own.container) || container, object: textOf(own.name) };
  const { data: columns = [], error } = useQuery({
    queryKey: ["columns", connection, query],
    queryFn: () => answer(api.GET("/api/v1/connections/{connection}/columns", { params: { path: { connection }, query } })),
    enabled: connection !== "" && !query.object.includes("*"),
    ...once,
  });
  // With `columns` the files list what is taken, and otherwise with `exclude` what is not.
  const listed = asList(own.columns);
  const sourceOf = (column: Value) => textOf(asMap(column).source_column ?? asMap(column, "name").name);
  const taken = (name: string) =>
    listed.length > 0 ? listed.some((column) => same(sourceOf(column), name)) : !asTexts(own.exclude).some((other) => same(other, name));
  const take = (name: string, on: boolean) => {
    const [key, items, present] = listed.length > 0 ? ["columns", listed, on] : ["exclude", asList(own.exclude), !on];
    change(put(own, key, present ? [...items, name] : items.filter((item) => !same(sourceOf(item), name))));
  };
  const names = columns.map((column) => column.name);
  return (
    <div className="stack">
      <Fields
        struct={structAt(useEditing().schema, "replication_flows", "objects")}
        value={own}
        onChange={change}
        show={["target", "filter"]}
        hide={["name", ...(columns.length > 0 ? ["exclude"] : [])]}
        offers={{ key: names, column: names, source_column: names, name: names }}
      />
      <Notice text={error?.message} />
      {columns.length > 0 && (
        <fieldset className="ticks">
          <legend>Columns to copy</legend>
          {columns.map(({ name, type, key }) => (
            <Checkbox key={name} value={taken(name)} disabled={key && !own.key && taken(name)} onChange={(on) => take(name, on)}>
              <span className="clip">{name}</span>
              {key && <KeyRound aria-label="key" />}
              <small className="clip">{type}</small>
            </Checkbox>
          ))}
        </fieldset>
      )}
    </div>
  );
}
