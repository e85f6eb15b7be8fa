/* Ends the gateway at the window's deadline, or when the window's process stops answering. */
import { SILENCE_MS } from "./contract";

const CHECK_MS = 250;

export class Watchdog {
  readonly #closesAt: number;
  /** The same deadline on the monotonic clock, which nobody can set back. That clock alone would miss a laptop's sleep. */
  readonly #closesAtMonotonic: number;
  #heardAt = performance.now();

  /** @param askWindow Resolves with whether the window admits nodes at this moment. */
  constructor(
    closesAt: string,
    private readonly askWindow: (enrolling: boolean) => Promise<boolean>,
  ) {
    this.#closesAt = Date.parse(closesAt);
    this.#closesAtMonotonic = performance.now() + this.#closesAt - Date.now();
  }

  /** Calls `end` once, when the deadline has passed or the window has fallen silent. */
  start(end: (why: Error) => void): void {
    this.#heardAt = performance.now();
    const timer = setInterval(() => {
      const silent = performance.now() - this.#heardAt > SILENCE_MS;
      if (!silent && !this.#expired()) return void this.#ask(false);
      clearInterval(timer);
      end(new Error(silent ? `The window's process did not answer for ${SILENCE_MS / 1000} s.` : "Its time was up."));
    }, CHECK_MS);
  }

  /** Comes before every answer, so that a suspended window admits nobody even before its silence ends the gateway. */
  async requireOpen(enrolling: boolean): Promise<void> {
    if (!(await this.#ask(enrolling)) || this.#expired()) throw new Error("the window admits nobody at this moment");
  }

  async #ask(enrolling: boolean): Promise<boolean> {
    const admits = await this.askWindow(enrolling);
    this.#heardAt = performance.now();
    return admits;
  }

  #expired(): boolean {
    return Date.now() >= this.#closesAt || performance.now() >= this.#closesAtMonotonic;
  }
}
