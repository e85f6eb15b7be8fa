/** Each run, and each preview, has an engine and half a dozen plugins. */
const AT_ONCE = 4;

/** Waits for all of them, and then throws the first error. An engine must not be left running. */
export async function allEnded(works: readonly Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(works)) if (outcome.status === "rejected") throw outcome.reason;
}

/** Works through the items in their order, a few at a time. */
export function inTurns<T>(items: readonly T[], work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const take = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  return allEnded(Array.from({ length: AT_ONCE }, take));
}
