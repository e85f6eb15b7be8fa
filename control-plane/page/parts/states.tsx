import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { ApiError } from "../data/api";
import type { Resource } from "../data/hooks";
import { inPageTerms } from "../data/page-terms";
import type { Tone } from "../format";
import { Icon } from "./icon";

interface Titled {
  title: string;
  children?: ComponentChildren;
}

/** Names the tab, and takes the focus when its view opens, so that a screen reader says where it is. */
export function Heading({ title }: Titled): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => void (document.title = `${title} · hiveforge`), [title]);
  useEffect(() => {
    if (!document.activeElement?.closest("main")) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <h1 ref={heading} tabIndex={-1}>
      <bdi>{title}</bdi>
    </h1>
  );
}

export function Notice({ tone, title, children, isAlert }: Titled & { tone: Tone; isAlert?: boolean }): VNode {
  return (
    <div class={`notice ${tone}`} role={isAlert ? "alert" : undefined}>
      <Icon name={tone === "good" ? "ok" : tone === "busy" ? "running" : tone === "quiet" ? "pending" : "warning"} />
      <div>
        <strong>{title}</strong>
        {children}
      </div>
    </div>
  );
}

export function Failed({ title, error }: { title: string; error?: Error }): VNode | null {
  if (!error) return null;
  return (
    <Notice tone="bad" title={title} isAlert>
      <p>{error.message}</p>
    </Notice>
  );
}

interface RefusedProps {
  title: string;
  error?: ApiError;
  /** What to do if the answer was lost. */
  advice?: string;
}

/** For a change. One whose answer was lost may have been made, so it is not said to have failed. */
export function Refused({ title, error, advice }: RefusedProps): VNode | null {
  if (error?.status !== 0) return <Failed title={title} error={error} />;
  return (
    <Notice tone="warn" title="No answer came, so this may have been done" isAlert>
      <p>{advice ?? "The page will show what happened as soon as the service answers."}</p>
    </Notice>
  );
}

interface SectionProps extends Titled {
  remark?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Section({ title, remark, actions, children }: SectionProps): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <p class="muted">{remark}</p>
        {actions}
      </header>
      {children}
    </section>
  );
}

export function Listed({ tone, title, items }: { tone: Tone; title: string; items: string[] }): VNode | null {
  if (items.length === 0) return null;
  return (
    <Notice tone={tone} title={title}>
      <ul>
        {items.map((item, index) => (
          <li key={index}>{inPageTerms(item)}</li>
        ))}
      </ul>
    </Notice>
  );
}

export function Empty({ title, children }: Titled): VNode {
  return (
    <div class="card empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

interface LoadedProps<T> {
  resource: Resource<T>;
  what: string;
  children: (data: T) => ComponentChildren;
}

/** What was loaded last stays in view when a refresh fails. */
export function Loaded<T>({ resource: { data, error, reload }, what, children }: LoadedProps<T>): VNode {
  if (data !== undefined) {
    return (
      <>
        <Failed title={`Could not refresh ${what}`} error={error?.status ? error : undefined} />
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <p class="card empty" role="status">
        <Icon name="running" /> Loading {what}…
      </p>
    );
  }
  return (
    <Empty title={`Could not load ${what}`}>
      <p role="alert">{error.message}</p>
      <button onClick={reload}>Try again</button>
    </Empty>
  );
}
