/** One run's wall-clock cap. It starts when the last server is ready. */
export class TimeLimit {
  private endsAt: number | undefined;

  constructor(
    readonly seconds: number,
    private serversNotReady: number,
  ) {}

  serverIsReady(): void {
    if (--this.serversNotReady === 0) this.endsAt = Date.now() + this.seconds * 1000;
  }

  get isRunning(): boolean {
    return this.endsAt !== undefined;
  }

  get secondsLeft(): number {
    return this.endsAt === undefined ? this.seconds : Math.max(0, Math.round((this.endsAt - Date.now()) / 1000));
  }
}
