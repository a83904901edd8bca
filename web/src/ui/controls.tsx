import { LoaderCircle, Search, type LucideIcon } from "lucide-react";
import { useId, type ComponentProps, type ReactNode } from "react";
import { Link } from "../shell/router";

interface Look {
  icon?: LucideIcon;
  /** Any of primary, quiet, danger and small. */
  look?: string;
}

/** Without children, a button shows only its icon, and needs a title. */
export function Button({ icon: Icon, look = "", busy, children, ...rest }: Look & { busy?: boolean } & ComponentProps<"button">) {
  return (
    <button
      type="button"
      className={`button ${look} ${children ? "" : "icon"}`}
      aria-label={children ? undefined : rest.title}
      {...rest}
      disabled={busy || rest.disabled}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function LinkButton({ icon: Icon, look = "", to, children }: Look & { to: string; children: ReactNode }) {
  return (
    <Link to={to} className={`button ${look}`}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}

interface Input<T> {
  value: T;
  onChange: (value: T) => void;
}

type Own<Tag extends "input" | "select"> = Input<string> & Omit<ComponentProps<Tag>, "value" | "onChange">;

/** A line of text, which may offer some values. */
export function TextInput({ value, onChange, options, ...rest }: Own<"input"> & { options?: string[] }) {
  const list = useId();
  return (
    <>
      <input
        spellCheck={false}
        autoComplete="off"
        list={options && list}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        {...rest}
      />
      {options && (
        <datalist id={list}>
          {options.map((option, i) => (
            <option key={i} value={option} />
          ))}
        </datalist>
      )}
    </>
  );
}

export function SearchBox({ label, ...rest }: Own<"input"> & { label: string; options?: string[] }) {
  return (
    <div className="search">
      <Search />
      <TextInput type="search" aria-label={label} placeholder={label} {...rest} />
    </div>
  );
}

/** A value, or a value with its label. */
export type Option = string | [string, string];

const pair = (option: Option) => (typeof option === "string" ? ([option, option] as const) : option);

/** A choice. A value that is not among the options is shown all the same. */
export function Select({ value, onChange, options, ...rest }: Own<"select"> & { options: Option[] }) {
  const pairs = options.map(pair);
  if (!pairs.some(([known]) => known === value)) pairs.unshift([value, value]);
  return (
    <select value={value} onChange={(event) => onChange(event.target.value)} {...rest}>
      {pairs.map(([option, label]) => (
        <option key={option} value={option}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function Segments({ label, value, onChange, options }: Input<string> & { label: string; options: Option[] }) {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(pair).map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          <span className="clip">{text}</span>
        </button>
      ))}
    </div>
  );
}

export function Checkbox({ value, onChange, children, disabled }: Input<boolean> & { children: ReactNode; disabled?: boolean }) {
  return (
    <label className="check">
      <input type="checkbox" checked={value} disabled={disabled} onChange={(event) => onChange(event.target.checked)} />
      {children}
    </label>
  );
}

/** One control with its label and hint. */
export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: ReactNode;
  children: (props: { id: string; "aria-describedby": string }) => ReactNode;
}) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": id + "hint" })}
      {hint && <small id={id + "hint"}>{hint}</small>}
    </div>
  );
}

export function TextField({ label, hint, ...rest }: Own<"input"> & { label: string; hint?: ReactNode; options?: string[] }) {
  return (
    <Field label={label} hint={hint}>
      {(props) => <TextInput {...props} {...rest} />}
    </Field>
  );
}
