import { statSync } from "node:fs";

/** Returns `read`, made to run again only when the file at `pathOf` has changed. */
export function cachedByFile<Key, T>(pathOf: (key: Key) => string, read: (key: Key) => T): (key: Key) => T {
  let last: { stamp: string; value: T } | undefined;
  return (key) => {
    const stats = statSync(pathOf(key), { bigint: true, throwIfNoEntry: false });
    const stamp = `${pathOf(key)} ${stats?.ino} ${stats?.ctimeNs} ${stats?.size}`;
    if (last?.stamp !== stamp) last = { stamp, value: read(key) };
    return last.value;
  };
}
