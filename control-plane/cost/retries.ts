const [FIRST_WAIT_MS, LONGEST_WAIT_MS] = [2 * 60_000, 6 * 3_600_000];

/** When to ask again for each tenant's price: at once, and then after a wait that doubles. */
export class Retries {
  private waits = new Map<string, { until: number; ms: number }>();

  /** Those of `slugs` whose turn it is, which counts as their try. A tenant that is not among `slugs` is forgotten. */
  due(slugs: readonly string[], now = Date.now()): string[] {
    const before = this.waits;
    this.waits = new Map();
    return slugs.filter((slug) => {
      const last = before.get(slug);
      const isDue = !last || last.until <= now;
      const ms = last ? Math.min(2 * last.ms, LONGEST_WAIT_MS) : FIRST_WAIT_MS;
      this.waits.set(slug, isDue ? { until: now + ms, ms } : last);
      return isDue;
    });
  }
}
