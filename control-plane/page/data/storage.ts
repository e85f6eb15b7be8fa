/** A browser may be set to refuse storage. What would be stored then lasts until the next reload. */
type Area = "sessionStorage" | "localStorage";

export function stored(area: Area, key: string): string | null {
  try {
    return window[area].getItem(`hiveforge-${key}`);
  } catch {
    return null;
  }
}

/** Null removes it. */
export function store(area: Area, key: string, text: string | null): void {
  try {
    if (text === null) window[area].removeItem(`hiveforge-${key}`);
    else window[area].setItem(`hiveforge-${key}`, text);
  } catch {
    // See above.
  }
}
