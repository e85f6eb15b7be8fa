import type { Arena } from "./arena";
import { withCleanUp } from "./clean-up";
import type { Contestant } from "./contestants/contestant";
import { type EndState, differences, endStateOf } from "./end-state";
import { type Lap, type Sample, type Summaries, interleave, summarize } from "./figures";
import { requireHealthy } from "./health";
import { newTenant, tenantInput } from "./tenant";

export interface Entry {
  lap: Lap;
  contestant: Contestant;
  /** @default 1 */
  servers?: number;
  /** @default the stock image */
  image?: string;
  /** Whether to time what the contestant offers on the finished tenant. */
  followUps?: boolean;
}

/** Runs contestants one at a time, and keeps their samples and how their end states differ. */
export class Race {
  private readonly samples = new Map<Lap, Sample[]>();
  private readonly found = new Set<string>();
  private reference?: { lap: Lap; state: EndState };

  constructor(private readonly arena: Arena) {}

  get differences(): string[] {
    return [...this.found];
  }

  get summaries(): Summaries {
    return Object.fromEntries([...this.samples].map(([lap, samples]) => [lap, summarize(samples)]));
  }

  async run(entries: readonly Entry[], rounds: number): Promise<void> {
    for (const round of interleave(entries, rounds)) for (const entry of round) await this.runOnce(entry);
  }

  private runOnce({ lap, contestant, servers = 1, image, followUps }: Entry): Promise<void> {
    const { arena } = this;
    return withCleanUp(async (defer) => {
      arena.signal?.throwIfAborted();
      const tenant = newTenant(tenantInput(servers, image), arena.scratch, arena.lab.env);
      const built = await contestant(arena, tenant, defer);
      await requireHealthy(arena, tenant.spec, lap);
      this.record(lap, built.sample);
      if (servers === 1) this.compare(lap, await endStateOf(arena.lab, built.address, tenant.spec.slug));
      for (const [next, follow] of Object.entries((followUps && built.followUps) || {})) {
        const sample = await follow();
        await requireHealthy(arena, tenant.spec, next);
        this.record(next as Lap, sample);
      }
    });
  }

  private record(lap: Lap, { seconds, peakMegabytes, profile }: Sample): void {
    const samples = [...(this.samples.get(lap) ?? []), { seconds, peakMegabytes, profile }];
    this.samples.set(lap, samples);
    this.arena.say(`${lap}, run ${samples.length}: ${seconds.toFixed(1)} s`);
  }

  private compare(lap: Lap, state: EndState): void {
    this.reference ??= { lap, state };
    for (const difference of differences(this.reference.state, state)) {
      const line = `${lap} against ${this.reference.lap}: ${difference}`;
      if (!this.found.has(line)) this.arena.say(line);
      this.found.add(line);
    }
  }
}
