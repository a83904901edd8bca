import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { createContext, useContext, useMemo, useRef, useState } from "react";
import { answer, api, idOf, type Body, type Schemas } from "../api/client";
import { cache, declaration, once, refresh, showsError } from "../api/queries";
import { navigate, path, useGuard } from "../shell/router";
import { useSettled } from "../ui/time";
import { toast } from "../ui/toast";
import type { Grammar } from "./grammar";
import { asMap, type Mapping } from "./value";

/** A declaration as it was read. A new one has no revision. */
export type Opened = Pick<Schemas["Declaration"], "kind" | "space" | "name" | "revision" | "value" | "scripts">;

interface Content {
  value: Mapping;
  scripts: Record<string, string>;
}

/** Changes that follow each other this closely, as typing does, are undone together. */
const oneStepWithin = 600;
const mostSteps = 100;

/** Holds a declaration while it is edited, and asks the server what saving it would write. */
export function useDraft(opened: Opened) {
  const { kind, space, name } = opened;
  const [saved, setSaved] = useState(() => ({
    revision: opened.revision,
    content: { value: asMap(opened.value), scripts: opened.scripts },
  }));
  const [history, setHistory] = useState<Content[]>([saved.content]);
  const content = history.at(-1)!;
  const changedAt = useRef(0);
  const change = (part: Partial<Content>) => {
    const joins = Date.now() - changedAt.current < oneStepWithin;
    changedAt.current = Date.now();
    setHistory((steps) => [...steps.slice(-mostSteps, joins && steps.length > 1 ? -1 : undefined), { ...steps.at(-1)!, ...part }]);
  };
  const changed = useMemo(() => JSON.stringify(content) !== JSON.stringify(saved.content), [content, saved]);
  useGuard(changed);

  const request = useMemo(
    () => ({ params: { path: { kind, name } }, body: { space, revision: saved.revision, ...content } }),
    [kind, space, name, saved, content],
  );
  const settled = useSettled(request);
  const tried = useQuery({
    queryKey: ["draft", settled],
    queryFn: ({ signal }) => answer(api.POST("/api/v1/drafts/{kind}/{name}", { ...settled, signal })),
    placeholderData: keepPreviousData,
    ...once,
  });
  const save = useMutation({
    mutationFn: (more: Partial<Body<"Edit">>) =>
      answer(api.PUT("/api/v1/declarations/{kind}/{name}", { ...request, body: { ...request.body, ...more } })),
    onSuccess(now, more) {
      // A connection comes back with variables in the places of its secrets.
      const content = { value: asMap(now.value), scripts: now.scripts };
      setSaved({ revision: now.revision, content });
      setHistory((steps) => (steps.at(-1)?.value === request.body.value ? [content] : steps));
      if (!more.remove) cache.setQueryData(declaration(kind, space, now.name).queryKey, now);
      const params = Object.fromEntries([...new URLSearchParams(location.search)].filter(([key]) => key !== "new"));
      navigate(more.remove ? "/build" : path(["edit", kind, idOf(now)], params), { replace: true, force: true });
      toast(more.remove ? `${name} is removed from the files.` : `Saved in ${now.file}.`);
      void refresh();
    },
    ...showsError,
  });
  return {
    ...content,
    kind,
    space,
    name,
    isNew: !saved.revision,
    unsaved: changed || !saved.revision,
    /** The edit as the routes under /drafts take it, now and once typing has paused. */
    request,
    settled,
    tried,
    save,
    set: (value: Mapping) => change({ value }),
    setScript: (file: string, text: string) => change({ scripts: { ...content.scripts, [file]: text } }),
    undo: history.length > 1 ? () => setHistory(history.slice(0, -1)) : undefined,
  };
}

/** What every part of an editor works on. */
export const Editing = createContext<(ReturnType<typeof useDraft> & Grammar) | null>(null);

export const useEditing = () => useContext(Editing)!;
