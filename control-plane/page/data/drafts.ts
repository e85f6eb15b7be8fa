/**
 * What has been typed and not yet sent. It outlasts its view, and a token that is refused.
 * Only what can hold no secret is stored, to outlast a reload too. Signing out forgets the rest.
 */
import { useState } from "preact/hooks";
import { login } from "./login";
import { store, stored } from "./storage";

const drafts = new Map<string, { value: unknown; isSecret: boolean }>();

login.watch((next) => {
  if (next.token !== null || next.why !== "left") return;
  for (const [key, { isSecret }] of drafts) if (isSecret) drafts.delete(key);
});

function restored(key: string): unknown {
  try {
    return JSON.parse(`${stored("sessionStorage", `draft-${key}`)}`) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Setting it to undefined forgets it. */
export function useDraft<T>(key: string, { isSecret }: { isSecret: boolean }): [T | undefined, (value?: T) => void] {
  const [, show] = useState<object>();
  if (!drafts.has(key)) drafts.set(key, { value: isSecret ? undefined : restored(key), isSecret });
  function set(value?: T): void {
    drafts.set(key, { value, isSecret });
    if (!isSecret) store("sessionStorage", `draft-${key}`, JSON.stringify(value) ?? null);
    show({});
  }
  return [drafts.get(key)?.value as T | undefined, set];
}
