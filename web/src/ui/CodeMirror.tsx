import { acceptCompletion, autocompletion, type CompletionContext } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { PostgreSQL, SQLDialect, sql } from "@codemirror/lang-sql";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, bracketMatching, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import type { CodeProps } from "./Code";

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.definition(tags.propertyName)], color: "var(--violet)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--amber)" },
  { tag: [tags.typeName, tags.function(tags.variableName)], color: "var(--blue)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

/** PostgreSQL's own list has hundreds of words, such as name and key, that are columns here. */
const dialect = SQLDialect.define({
  ...PostgreSQL.spec,
  caseInsensitiveIdentifiers: true,
  keywords: `all and anti as asc asof between by case cast create cross current_date delete desc describe distinct drop else end except
    exclude exists filter from full group having ilike in inner insert intersect interval into is join left like limit not nulls offset on
    or order outer over partition pivot qualify recursive replace right select semi set show summarize table then union unpivot update
    using values when where window with avg coalesce count max min round row_number sum`.replace(/\s+/g, " "),
  types: "bigint blob boolean date decimal double integer time timestamp timestamptz uuid varchar",
});

function languageOf(language: CodeProps["language"], completion: CodeProps["completion"]): Extension {
  if (language !== "sql") return language === "python" ? [python(), indentUnit.of("    ")] : yaml();
  const support = sql({ dialect, schema: completion?.spaces, defaultSchema: completion?.space });
  const tables = Object.values(completion?.spaces ?? {}).flatMap((space) => Object.entries(space));
  // The library offers a column only after its table and a dot.
  const bareColumns = support.language.data.of({
    autocomplete(context: CompletionContext) {
      const word = context.matchBefore(/[\w.]+/);
      if (!word || word.text.includes(".")) return null;
      const named = new Set(context.state.doc.toString().toLowerCase().split(/\W+/));
      const columns = new Set(tables.flatMap(([table, columns]) => (named.has(table.toLowerCase()) ? columns : [])));
      return {
        from: word.from,
        options: [...columns].map((label) => ({
          label,
          apply: /^[a-z_]\w*$/i.test(label) ? label : `"${label.replaceAll('"', '""')}"`,
          boost: 1,
        })),
      };
    },
  });
  return [support, bareColumns];
}

export default function CodeMirror({ label, language, value, onChange, onRun, completion, placeholder: hint = "", fill }: CodeProps) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const [syntax] = useState(() => new Compartment());
  const readOnly = !onChange;
  const initial = useEffectEvent(() => value);
  const changed = useEffectEvent((text: string) => text.trim() !== value.trim() && onChange?.(text));
  const run = useEffectEvent(({ state }: EditorView) => {
    onRun?.(state.sliceDoc(state.selection.main.from, state.selection.main.to) || state.doc.toString());
    return true;
  });
  useEffect(() => {
    const extensions = [
      // Tab leaves the editor unless it accepts a completion, so that the keyboard is never trapped.
      keymap.of([
        { key: "Mod-Enter", run: (editor) => run(editor) },
        { key: "Tab", run: acceptCompletion },
        ...defaultKeymap,
        ...historyKeymap,
      ]),
      [history(), bracketMatching(), autocompletion({ icons: false }), syntaxHighlighting(colours), placeholder(hint), syntax.of([])],
      [fill && !readOnly ? lineNumbers() : [], EditorView.lineWrapping, EditorState.readOnly.of(readOnly)],
      EditorView.contentAttributes.of({ "aria-label": label }),
      EditorView.updateListener.of((update) => update.docChanged && changed(update.state.doc.toString())),
    ];
    const editor = (view.current = new EditorView({ parent: parent.current!, doc: initial(), extensions }));
    return () => editor.destroy();
  }, [label, hint, fill, readOnly, syntax]);
  useEffect(() => {
    view.current?.dispatch({ effects: syntax.reconfigure(languageOf(language, completion)) });
  }, [language, completion, syntax, label, hint, fill, readOnly]);
  useEffect(() => {
    const doc = view.current!.state.doc;
    // The blanks at the ends are the typist's, which those who keep the text may have trimmed.
    if (doc.toString().trim() !== value.trim()) view.current!.dispatch({ changes: { from: 0, to: doc.length, insert: value } });
  }, [value]);
  return <div ref={parent} />;
}
