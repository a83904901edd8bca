import { Plus, X } from "lucide-react";
import { useState, type KeyboardEvent } from "react";
import { quote } from "../api/sql";
import { useCompletion } from "../data/completion";
import { Code } from "../ui/Code";
import { Button, Select, TextInput } from "../ui/controls";
import { useEditing } from "./useDraft";
import { asCode, asList, asMap, asTexts, isMap, renameKey, textOf, unique, type Value } from "./value";

interface Input {
  value: Value | undefined;
  onChange: (value: Value | undefined) => void;
}

/** A list of names. Enter, a comma or leaving the field adds what was typed. */
export function Tags({ value, onChange, options, ...ids }: Input & { id: string; options?: string[] }) {
  const [text, setText] = useState("");
  const [items, texts] = [asList(value), asTexts(value)];
  const add = (typed: string) => {
    const added = typed
      .split(",")
      .map((part) => part.trim())
      .filter((part) => part && !texts.includes(part));
    if (added.length > 0) onChange([...items, ...added]);
    setText("");
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && text !== "") {
      event.preventDefault(); // It would submit a dialog.
      add(text);
    }
    if (event.key === "Backspace" && text === "") onChange(items.slice(0, -1));
  };
  const picked = (typed: string) => typed.length > text.length + 1 && options?.includes(typed);
  return (
    <div className="tags">
      {texts.map((tag, i) => (
        <span key={i}>
          <span className="clip">{tag}</span>
          <button type="button" aria-label={`Remove ${tag}`} onClick={() => onChange(items.toSpliced(i, 1))}>
            <X />
          </button>
        </span>
      ))}
      <TextInput
        {...ids}
        value={text}
        options={options?.filter((option) => !texts.includes(option))}
        onChange={(typed) => (typed.includes(",") || picked(typed) ? add(typed) : setText(typed))}
        onKeyDown={onKeyDown}
        onBlur={() => add(text)}
      />
    </div>
  );
}

const lineOf = (item: Value) =>
  isMap(item)
    ? Object.entries(item)
        .map(([name, sql]) => `${textOf(sql)} as ${quote(name)}`)
        .join(", ")
    : textOf(item)
        .replace(/\s*\n\s*/g, " ")
        .trim();

/** A list of SQL expressions, one a line. */
export function Lines({ label, value, onChange }: Input & { label: string }) {
  const items = asList(value);
  const parse = (text: string) =>
    text
      .split("\n")
      .map((line) => line.trim().replace(/,$/, ""))
      .filter(Boolean);
  const [typed, setTyped] = useState("");
  const lines = items.map(lineOf).join("\n");
  const change = (text: string) => {
    setTyped(text);
    onChange(parse(text).map((line) => items.find((item) => lineOf(item) === line) ?? line));
  };
  return (
    <Code
      label={label}
      language="sql"
      placeholder="One a line"
      value={parse(typed).join("\n") === lines ? typed : lines}
      onChange={change}
    />
  );
}

/** SQL or Python that stands in the YAML or, if the key names a file, there. */
export function CodeInput({
  label,
  language,
  value,
  onChange,
  fill,
  onRun,
}: Input & { label: string; language: "sql" | "python"; fill?: boolean; onRun?: () => void }) {
  const { space, scripts, setScript } = useEditing();
  const completion = useCompletion(space);
  const text = textOf(value);
  const shared = { label, language, completion, fill, onRun };
  if (Object.hasOwn(scripts, text))
    return <Code {...shared} value={scripts[text]!.trimEnd()} onChange={(typed) => setScript(text, typed.trimEnd() + "\n")} />;
  return <Code {...shared} value={text.trimEnd()} onChange={(typed) => onChange(asCode(typed))} />;
}

/** Names with values. A chain's values may also come from an output or a parameter. */
export function Pairs({ label, value, onChange }: Input & { label: string }) {
  const map = asMap(value);
  const chained = useEditing().kind === "task_chain" && label !== "Headers";
  const rename = (from: string, to: string) => !Object.hasOwn(map, to) && onChange(renameKey(map, from, to));
  return (
    <>
      {Object.entries(map).map(([name, given], i) => {
        const [source = "value", text] = Object.entries(asMap(given, "value"))[0] ?? [];
        const set = (source: string, text: string) => onChange({ ...map, [name]: source === "value" ? text : { [source]: text } });
        return (
          <div key={i} className="row">
            <TextInput aria-label={`${label}: name`} value={name} onChange={(to) => rename(name, to)} />
            {chained && (
              <Select
                aria-label={`Source of ${name}`}
                value={source}
                onChange={(source) => set(source, textOf(text))}
                options={["value", "output", "parameter"]}
              />
            )}
            <TextInput aria-label={`Value of ${name}`} value={textOf(text)} onChange={(text) => set(source, text)} />
            <Button
              icon={X}
              look="small quiet"
              title={`Remove ${name}`}
              onClick={() => onChange(Object.fromEntries(Object.entries(map).toSpliced(i, 1)))}
            />
          </div>
        );
      })}
      <Button icon={Plus} look="small" onClick={() => onChange({ ...map, [unique("NAME", Object.keys(map))]: "" })}>
        Add
      </Button>
    </>
  );
}

/** A document, which the files hold as YAML once it is valid JSON. */
export function JSONInput({ value, onChange, ...ids }: Input & { id: string }) {
  const [text, setText] = useState(typeof value === "object" && value ? JSON.stringify(value, null, 2) : textOf(value));
  const change = (typed: string) => {
    setText(typed);
    try {
      // JavaScript would round a long number, which text keeps.
      onChange(/\d{16}|\.\d/.test(typed) ? typed : (JSON.parse(typed) as Value));
    } catch {
      onChange(typed);
    }
  };
  return <textarea {...ids} rows={4} spellCheck={false} value={text} onChange={(event) => change(event.target.value)} />;
}
