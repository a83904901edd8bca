import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef, type ReactNode } from "react";
import { createPortal } from "react-dom";
import { showsError } from "../api/queries";
import { Button } from "./controls";
import { Notice } from "./states";

interface Props {
  title: string;
  close: () => void;
  children: ReactNode;
  wide?: boolean;
}

/** A modal dialog. The browser keeps the focus inside, and gives it back afterwards. */
export function Dialog({ title, close, children, wide }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    return () => dialog.close();
  }, []);
  return createPortal(
    <dialog
      ref={ref}
      className={wide ? "wide" : undefined}
      aria-labelledby={id}
      onCancel={close}
      onKeyDown={(event) => event.stopPropagation()}
    >
      <h2 id={id}>{title}</h2>
      {children}
      <Button icon={X} look="quiet close" title="Close" onClick={close} />
    </dialog>,
    document.body,
  );
}

interface FormProps extends Props {
  verb: string;
  act: () => unknown;
  danger?: boolean;
  disabled?: boolean;
  /** Another action, at the far end from the verb. */
  aside?: ReactNode;
}

/** A dialog that does one thing. It closes once that is done, and otherwise says why it was not. */
export function FormDialog({ verb, act, danger, disabled, aside, children, ...dialog }: FormProps) {
  const acting = useMutation({ mutationFn: async () => void (await act()), onSuccess: dialog.close, ...showsError });
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          acting.mutate();
        }}
      >
        {children}
        <Notice text={acting.error?.message} />
        <footer>
          {aside}
          <span className="grow" />
          <Button onClick={dialog.close}>Cancel</Button>
          <Button type="submit" look={danger ? "danger" : "primary"} busy={acting.isPending} disabled={disabled}>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
