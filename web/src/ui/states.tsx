import { CircleAlert, CircleCheck, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./controls";

/** What a page says when it has nothing to list, with what to do next. */
export function Empty({
  icon: Icon,
  title,
  children,
  action,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
  action?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

/** A message of weir's, in which commands stand between backticks. */
export const Message = ({ text }: { text: string }) =>
  text.split(/`(weir [^`]*)`/).map((part, i) => (i % 2 ? <code key={i}>{part}</code> : part));

export function Failure({ error, retry }: { error: Error; retry: () => unknown }) {
  return (
    <Empty icon={CircleAlert} title="This can't be shown" action={<Button onClick={retry}>Try again</Button>}>
      <span role="alert">
        <Message text={error.message} />
      </span>
    </Empty>
  );
}

export function Loading() {
  return (
    <div className="empty late" role="progressbar" aria-label="Loading">
      <LoaderCircle className="spin" />
    </div>
  );
}

interface Query<T> {
  data: T | undefined;
  error: Error | null;
  refetch: () => unknown;
}

/** Shows a query's data, or that it is on its way, or why it will not come. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: Exclude<T, undefined>) => ReactNode }) {
  if (query.data !== undefined) return children(query.data as Exclude<T, undefined>);
  return query.error ? <Failure error={query.error} retry={() => query.refetch()} /> : <Loading />;
}

const icons = { bad: CircleAlert, warn: TriangleAlert, good: CircleCheck, busy: Info };

/** A banner, or nothing without a text. */
export function Notice({ tone = "bad", text, children }: { tone?: keyof typeof icons; text?: ReactNode; children?: ReactNode }) {
  const Icon = icons[tone];
  if (!text) return null;
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <p>{typeof text === "string" ? <Message text={text} /> : text}</p>
      {children}
    </div>
  );
}
