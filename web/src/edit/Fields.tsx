import { useQuery } from "@tanstack/react-query";
import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { outline } from "../api/queries";
import { Button, Checkbox, Field, Select, TextInput } from "../ui/controls";
import { words } from "../ui/format";
import { expand, shapeOf, suggestionsOf, type Schema, type Shape, type Struct } from "./grammar";
import { CodeInput, JSONInput, Lines, Pairs, Tags } from "./inputs";
import { useEditing } from "./useDraft";
import { asList, isMap, put, shortened, textOf, type Mapping, type Value } from "./value";

/** Values to offer, by key. */
export type Offers = Record<string, string[] | undefined>;

interface Props {
  struct: Struct;
  value: Mapping;
  onChange: (value: Mapping) => void;
  /** The keys that are shown even if unset. The others can be added, unless they are hidden. */
  show?: string[];
  hide?: string[];
  offers?: Offers;
  /** Keys that say what the mapping is, and stay in it while they are blank. */
  keep?: string[];
}

/** What is shown at first of the mappings that lie inside others, beside their required keys. */
const usual: Record<string, string[]> = {
  Alert: ["when", "to"],
  Message: ["to", "subject"],
  Retry: ["wait"],
  FlowDelta: ["method", "interval"],
  Delta: ["method"],
  Threads: ["source", "target", "delta"],
  Call: ["method", "path"],
  Check: ["action"],
  Deletion: ["filter"],
  ReplicationTarget: ["connection", "container", "prefix"],
};

/** A form for a mapping, made from the project's JSON Schema, so that it has every key that the files take. */
export function Fields({ struct, value, onChange, show = usual[struct.name] ?? [], hide = [], offers, keep = [] }: Props) {
  // A key stays in the form when its value is deleted to type another.
  const [opened, setOpened] = useState<string[]>([]);
  const keys = Object.keys(struct.keys).filter((key) => !hide.includes(key));
  const first = [...struct.required.filter((key) => !show.includes(key)), ...show];
  const shown = [...new Set([...first, ...Object.keys(value).filter((key) => !opened.includes(key)), ...opened])].filter((key) =>
    keys.includes(key),
  );
  const rest = keys.filter((key) => !shown.includes(key)).sort();
  const change = (key: string, inner: Value | undefined) => {
    setOpened(shown.filter((other) => !first.includes(other)));
    onChange(put(value, key, keep.includes(key) ? (inner ?? "") : inner, keep.includes(key)));
  };
  return (
    <div className="fields">
      {shown.map((key) => (
        <Entry
          key={key}
          name={key}
          schema={struct.keys[key]!}
          value={value[key]}
          onChange={(inner) => change(key, inner)}
          offers={offers}
        />
      ))}
      {rest.length > 0 && (
        <Select
          className="adder"
          aria-label="Add a setting"
          value=""
          onChange={(key) => setOpened([...opened, key])}
          options={[["", "Add a setting…"], ...rest.map((key): [string, string] => [key, words(key)])]}
        />
      )}
    </div>
  );
}

interface EntryProps {
  name: string;
  value: Value | undefined;
  onChange: (value: Value | undefined) => void;
  offers?: Offers;
}

const expressionLists = ["select", "aggregate", "group_by", "deduplicate", "order_by"];
const code = ["sql", "sql_file", "python", "filter", "condition", "assert", "expression", "deleted_when"];

function Entry({ schema, ...props }: EntryProps & { schema: Schema }) {
  const { name, value, onChange, offers } = props;
  const shape = shapeOf(schema, useEditing().schema);
  const [label, hint] = [words(name), schema.description?.replaceAll("`", "")];
  if (shape.form === "switch") {
    return (
      <div className="field">
        <Checkbox value={/^(true|yes|on)$/i.test(textOf(value))} onChange={(on) => onChange(on || undefined)}>
          {label}
        </Checkbox>
        <small>{hint}</small>
      </div>
    );
  }
  if (
    !expressionLists.includes(name) &&
    (shape.form === "struct" || shape.form === "map" || (shape.form === "list" && shape.of.form === "struct"))
  ) {
    return (
      <fieldset>
        <legend>{label}</legend>
        <small>{hint}</small>
        {shape.form === "struct" ? (
          <Nested struct={shape} {...props} />
        ) : shape.form === "map" ? (
          <Pairs label={label} value={value} onChange={onChange} />
        ) : (
          <Items struct={shape.of as Struct} {...props} />
        )}
      </fieldset>
    );
  }
  return (
    <Field label={label} hint={hint}>
      {(ids) => {
        if (expressionLists.includes(name)) return <Lines label={label} value={value} onChange={onChange} />;
        if (code.includes(name))
          return <CodeInput label={label} language={name === "python" ? name : "sql"} value={value} onChange={onChange} />;
        if (shape.form === "list") return <Tags {...ids} value={value} onChange={onChange} options={offers?.[name]} />;
        if (shape.form === "any" && (isMap(value) || name === "body")) return <JSONInput {...ids} value={value} onChange={onChange} />;
        return (
          <Single ids={ids} shape={shape} fallback={schema.default} {...props} offers={{ [name]: suggestionsOf(schema), ...offers }} />
        );
      }}
    </Field>
  );
}

function Single({
  ids,
  shape,
  fallback,
  name,
  value,
  onChange,
  offers,
}: EntryProps & { ids: { id: string }; shape: Shape; fallback?: string }) {
  const connections = useQuery(outline)
    .data?.entries.filter((entry) => entry.kind === "connection")
    .map((entry) => entry.name);
  const options = shape.form === "choice" ? shape.options : name === "connection" ? (offers?.connection ?? connections) : undefined;
  if (options)
    return (
      <Select {...ids} value={textOf(value)} onChange={onChange} options={[["", fallback ? `${fallback} (default)` : ""], ...options]} />
    );
  const secret = /password|secret/.test(name) && !/^(\$\{|<secret>)/.test(textOf(value));
  // Digits are written without quotes. weir reads them as typed either way.
  const typed = (text: string) => onChange(!secret && /^(0|[1-9]\d{0,8})$/.test(text) ? Number(text) : text);
  return (
    <TextInput
      {...ids}
      type={secret ? "password" : "text"}
      autoComplete={secret ? "new-password" : "off"}
      placeholder={fallback}
      value={textOf(value)}
      onChange={typed}
      options={offers?.[name]}
    />
  );
}

function Nested({ struct, value, onChange, offers }: EntryProps & { struct: Struct }) {
  // Of the mappings that have a short form, people use it for those that are mostly just a name.
  const short = ["name", "table", "assert"].includes(struct.short ?? "") ? struct.short : undefined;
  return <Fields struct={struct} value={expand(struct, value)} onChange={(map) => onChange(shortened(map, short))} offers={offers} />;
}

/** A list of mappings. One that the files give without a list, as alerts often is, stays so while it is alone. */
function Items({ struct, name, value, onChange, offers }: EntryProps & { struct: Struct }) {
  const items = asList(value);
  const set = (next: Value[]) => onChange(next.length === 1 && name === "alerts" && !Array.isArray(value) ? next[0] : next);
  return (
    <>
      {items.map((item, i) => (
        <div key={`${i} of ${items.length}`} className="item">
          <Nested struct={struct} name={name} value={item} onChange={(changed) => set(items.with(i, changed ?? {}))} offers={offers} />
          <Button
            icon={Trash2}
            look="small quiet"
            title={`Remove this ${words(struct.name).toLowerCase()}`}
            onClick={() => set(items.toSpliced(i, 1))}
          />
        </div>
      ))}
      <Button
        icon={Plus}
        look="small"
        onClick={() => onChange(items.length === 0 && name === "alerts" ? { when: "error" } : [...items, {}])}
      >
        Add
      </Button>
    </>
  );
}
