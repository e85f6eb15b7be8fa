/** One run's wall-clock cap. It starts when the last server is ready. */
export class TimeLimit {
  private startedAt: number | undefined;

  constructor(
    readonly seconds: number,
    private serversNotReady: number,
  ) {}

  serverIsReady(): void {
    if (--this.serversNotReady === 0) this.startedAt = Date.now();
  }

  /** Until it has started, as if it started now. */
  get endsAt(): number {
    return (this.startedAt ?? Date.now()) + this.seconds * 1000;
  }

  get secondsLeft(): number {
    return Math.max(0, Math.round((this.endsAt - Date.now()) / 1000));
  }
}
