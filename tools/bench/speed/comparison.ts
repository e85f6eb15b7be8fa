import { withCleanUp } from "./clean-up";
import type { Contestant } from "./contestants/contestant";
import type { LabContext } from "./context";
import { type EndState, differences, endStateOf } from "./end-state";
import { type Measurement, type Sample, type Summaries, interleave, summarize } from "./figures";
import { requireHealthy } from "./health";
import { newTenant, tenantInput } from "./tenant";

export interface Entry {
  measurement: Measurement;
  contestant: Contestant;
  /** @default 1 */
  servers?: number;
  /** @default the stock image */
  image?: string;
  /** Whether to time what the contestant offers on the finished tenant. */
  followUps?: boolean;
}

/** Runs contestants one at a time, and keeps their samples and how their end states differ. */
export class Comparison {
  private readonly samples = new Map<Measurement, Sample[]>();
  private readonly found = new Set<string>();
  private reference?: { measurement: Measurement; state: EndState };

  constructor(private readonly context: LabContext) {}

  get differences(): string[] {
    return [...this.found];
  }

  get summaries(): Summaries {
    return Object.fromEntries([...this.samples].map(([measurement, samples]) => [measurement, summarize(samples)]));
  }

  async run(entries: readonly Entry[], rounds: number): Promise<void> {
    for (const round of interleave(entries, rounds)) for (const entry of round) await this.runOnce(entry);
  }

  private runOnce({ measurement, contestant, servers = 1, image, followUps }: Entry): Promise<void> {
    const { context } = this;
    return withCleanUp(async (defer) => {
      context.signal?.throwIfAborted();
      const tenant = newTenant(tenantInput(servers, image), context.scratch, context.lab.env);
      const built = await contestant(context, tenant, defer);
      await requireHealthy(context, tenant.spec, measurement);
      this.record(measurement, built.sample);
      if (servers === 1) this.compare(measurement, await endStateOf(context.lab, built.address, tenant.spec.slug));
      for (const [next, follow] of Object.entries((followUps && built.followUps) || {})) {
        const sample = await follow();
        await requireHealthy(context, tenant.spec, next);
        this.record(next as Measurement, sample);
      }
    });
  }

  private record(measurement: Measurement, { seconds, peakMegabytes, profile }: Sample): void {
    const samples = [...(this.samples.get(measurement) ?? []), { seconds, peakMegabytes, profile }];
    this.samples.set(measurement, samples);
    this.context.say(`${measurement}, run ${samples.length}: ${seconds.toFixed(1)} s`);
  }

  private compare(measurement: Measurement, state: EndState): void {
    this.reference ??= { measurement, state };
    for (const difference of differences(this.reference.state, state)) {
      const line = `${measurement} against ${this.reference.measurement}: ${difference}`;
      if (!this.found.has(line)) this.context.say(line);
      this.found.add(line);
    }
  }
}
