import { useLayoutEffect, useState } from "preact/hooks";

/** State that lives outside any component. */
export class Value<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(public current: T) {}

  set(value: T): void {
    if (value === this.current) return;
    this.current = value;
    for (const listener of this.listeners) listener(value);
  }

  /** Returns the function that ends the watch. */
  watch(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

export function useValue<T>(value: Value<T>): T {
  const [, show] = useState(value.current);
  useLayoutEffect(() => value.watch(show), [value]);
  return value.current;
}

export const isVisible = new Value(!document.hidden);
document.addEventListener("visibilitychange", () => isVisible.set(!document.hidden));
