import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../data/hooks";
import { Refused } from "./states";

interface Props {
  title: ComponentChildren;
  /** What will happen. */
  text: ComponentChildren;
  /** The button that goes ahead. */
  verb: string;
  /** The button that does not. */
  dismissal?: string;
  /** The title of a refusal, such as `Not destroyed`. */
  refusal: string;
  /** What has to be typed first, for a change that loses data. */
  word?: string;
  isDanger?: boolean;
  isBlocked?: boolean;
  work: () => Promise<unknown>;
  /** The button that opened the dialog may be gone afterwards, so the heading gets the focus. */
  onDone: () => void;
  onClose: () => void;
  children?: ComponentChildren;
}

export function Confirm(props: Props): VNode {
  const { title, text, verb, refusal, word, isDanger = word !== undefined, isBlocked, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const [typed, setTyped] = useState("");
  const { run, isBusy, error } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const isConfirmed = !isBlocked && (word === undefined || typed.trim() === word);
  const close = (): void => dialog.current?.close();
  async function goAhead(): Promise<void> {
    await props.work();
    close();
    document.querySelector("h1")?.focus({ preventScroll: true });
    props.onDone();
  }
  function onSubmit(event: Event): void {
    event.preventDefault();
    if (isConfirmed) run(goAhead);
  }
  return (
    <dialog
      ref={dialog}
      class="card padded"
      aria-labelledby="confirm-title"
      aria-describedby="confirm-text"
      onClose={props.onClose}
    >
      <form class="stack" noValidate onSubmit={onSubmit}>
        <h2 id="confirm-title">{title}</h2>
        <p id="confirm-text">{text}</p>
        <Refused title={refusal} error={error} />
        {word !== undefined && !isBlocked && (
          <div class="field">
            <label for="confirmation">
              Type <code>{word}</code> to confirm
            </label>
            <input
              id="confirmation"
              autocomplete="off"
              autocapitalize="off"
              spellcheck={false}
              value={typed}
              onInput={({ currentTarget }) => setTyped(currentTarget.value)}
            />
          </div>
        )}
        {children}
        <div class="actions last">
          <button type="button" onClick={close}>
            {props.dismissal ?? "Cancel"}
          </button>
          <button
            class={isDanger ? "primary danger" : "primary"}
            disabled={!isConfirmed}
            aria-disabled={!isConfirmed || isBusy}
          >
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
