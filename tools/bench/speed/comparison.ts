import { hostOf } from "../../../spec/hostnames";
import { withCleanUp } from "./clean-up";
import type { Built, Contestant } from "./contestants/contestant";
import type { LabContext } from "./context";
import { type EndState, differences, endStateOf, runsApp } from "./end-state";
import { type Measurement, type Sample, type Summaries, interleave, summarize } from "./figures";
import { requireHealthy } from "./health";
import { APP_IMAGES, type BenchTenant, newTenant, tenantInput } from "./tenant";
import { VISITOR, underVisits } from "./visits";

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
  /** By the app's image, the first state that was read. */
  private readonly references = new Map<string, { measurement: Measurement; state: EndState }>();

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
      if (servers === 1) await this.compare(measurement, built.address, tenant, APP_IMAGES.first);
      if (!followUps) return;
      for (const [next, follow] of Object.entries(built.followUps ?? {})) {
        const sample = await follow();
        await requireHealthy(context, tenant.spec, next);
        this.record(next as Measurement, sample);
      }
      await this.runReleases(built, tenant);
    });
  }

  /** Each makes the same edit, on a server that runs the first image and lacks the second. */
  private async runReleases({ address, releases = {} }: Built, tenant: BenchTenant): Promise<void> {
    const { lab } = this.context;
    const url = `https://${hostOf(tenant.spec, tenant.plan.server, "app")}/`;
    const visitor = lab.command([process.execPath, VISITOR, url], { from: "peer" });
    for (const [index, [measurement, release]] of Object.entries(releases).entries()) {
      if (index > 0) {
        await release(tenant.withAppImage(APP_IMAGES.first));
        const { code, stderr } = await lab.guestExec(address, ["docker", "image", "rm", APP_IMAGES.released]);
        if (code !== 0) throw new Error(`The release before ${measurement} could not be taken back:\n${stderr}`);
      }
      const edited = tenant.withAppImage(APP_IMAGES.released);
      const sample = await underVisits(visitor, lab.env, () => release(edited));
      await requireHealthy(this.context, edited.spec, measurement);
      this.record(measurement as Measurement, sample);
      await this.compare(measurement as Measurement, address, edited, APP_IMAGES.released);
    }
  }

  private record(measurement: Measurement, { seconds, peakMegabytes, profile, requests }: Sample): void {
    const samples = [...(this.samples.get(measurement) ?? []), { seconds, peakMegabytes, profile, requests }];
    this.samples.set(measurement, samples);
    const failures = requests ? `, and ${requests.failed} of ${requests.sent} requests failed` : "";
    this.context.say(`${measurement}, run ${samples.length}: ${seconds.toFixed(1)} s${failures}`);
  }

  private async compare(
    measurement: Measurement,
    address: string,
    { spec }: BenchTenant,
    image: string,
  ): Promise<void> {
    const state = await endStateOf(this.context.lab, address, spec.slug);
    if (!runsApp(state, image)) throw new Error(`After ${measurement}, the server does not run ${image}.`);
    const reference = this.references.get(image) ?? { measurement, state };
    this.references.set(image, reference);
    for (const difference of differences(reference.state, state)) {
      const line = `${measurement} against ${reference.measurement}: ${difference}`;
      if (!this.found.has(line)) this.context.say(line);
      this.found.add(line);
    }
  }
}
