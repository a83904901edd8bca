import { CircleAlert, CircleCheck, X } from "lucide-react";
import { useSyncExternalStore, type ReactNode } from "react";

interface Toast {
  id: number;
  content: ReactNode;
  tone: "good" | "bad";
}

const mostShown = 3;
const goodNewsFor = 5000;

let toasts: Toast[] = [];
let lastId = 0;
let notify = () => {};

function dismiss(id: number) {
  toasts = toasts.filter((toast) => toast.id !== id);
  notify();
}

/** Tells how an action went. Bad news stays until it is dismissed. */
export function toast(content: ReactNode, tone: Toast["tone"] = "good") {
  const id = ++lastId;
  toasts = [...toasts, { id, content, tone }].slice(-mostShown);
  notify();
  if (tone === "good") setTimeout(() => dismiss(id), goodNewsFor);
}

function subscribe(listener: () => void) {
  notify = listener;
  return () => {};
}

export function Toasts() {
  return (
    <div className="toasts" role="status">
      {useSyncExternalStore(subscribe, () => toasts).map(({ id, content, tone }) => (
        <div key={id} className="toast">
          {tone === "good" ? <CircleCheck className="good" /> : <CircleAlert className="bad" />}
          <p>{content}</p>
          <button className="button quiet icon" aria-label="Dismiss" onClick={() => dismiss(id)}>
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}
