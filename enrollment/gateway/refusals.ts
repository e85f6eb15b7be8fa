import type { NodeStore } from "../state/store";

/** How many refusals are recorded. New reasons get `novel` extra places, so that noise cannot hide a reused token. */
const PER_MINUTE = { any: 60, novel: 60 };

/** Puts refusals on record. Past a number each minute it only counts them, so that a stranger cannot fill the disk. */
export class RefusalLog {
  #minuteStart = performance.now();
  #recorded: string[] = [];
  #more = 0;

  constructor(private readonly store: NodeStore) {}

  note(reason: string, source: string): void {
    const room = PER_MINUTE.any + (this.#recorded.includes(reason) ? 0 : PER_MINUTE.novel);
    if (this.#recorded.length >= room) return void this.#more++;
    this.#recorded.push(reason);
    // A log that cannot be written already fails every enrollment, and the refusal stands either way.
    this.store.record("refused", { reason, source }).catch(() => undefined);
  }

  async tick(): Promise<void> {
    if (performance.now() - this.#minuteStart >= 60_000) await this.flush();
  }

  async flush(): Promise<void> {
    const count = this.#more;
    this.#more = 0;
    this.#recorded = [];
    this.#minuteStart = performance.now();
    if (count > 0) await this.store.record("refused-more", { count });
  }
}
