import { Suspense, lazy } from "react";

export interface CodeProps {
  label: string;
  language: "sql" | "python" | "yaml";
  value: string;
  /** Without it, the text is only shown. */
  onChange?: (text: string) => void;
  /** Called on Ctrl+Enter, with the selected text or else all. */
  onRun?: (text: string) => void;
  /** The tables that SQL completes, with their columns, and the space whose tables need no qualifier. */
  completion?: { spaces: Record<string, Record<string, string[]>>; space?: string };
  placeholder?: string;
  /** With fill it takes the room that there is, and numbers its lines. Otherwise it grows with its text. */
  fill?: boolean;
}

const CodeMirror = lazy(() => import("./CodeMirror"));

/** A code editor, which is loaded when the first one is shown. */
export function Code(props: CodeProps) {
  return (
    <div className={props.fill ? "code fill" : "code"}>
      <Suspense fallback={<pre>{props.value}</pre>}>
        <CodeMirror {...props} />
      </Suspense>
    </div>
  );
}
