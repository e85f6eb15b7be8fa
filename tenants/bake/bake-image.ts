import { randomBytes } from "node:crypto";
import type { AuditLog } from "../../audit/log";
import { CLOUDS, withAdvice } from "../../clouds";
import { RateLimitError } from "../../clouds/http";
import type { CloudImage } from "../../clouds/images";
import { INTERRUPTED, messageOf } from "../../core/errors";
import { keyPairFromSeed } from "../../core/key-pair";
import { BUILDER_USER_DATA, bakePhase, sealPhase } from "../../host/phases/bake";
import { lockTenant } from "../../state/tenant-lock";
import type { Session } from "../shared/session";
import type { Failure, Leftover } from "../types";
import { recordEvent } from "./audit-log";
import { awaitLogin, runRecorded } from "./builder";
import { clearBuilder, clearImages } from "./clean-up";
import { builderLabel, describeImage, imageLabel, lockOf } from "./labels";
import { type Job, requireClient } from "./plan";

export interface JobResult {
  image?: CloudImage;
  error?: Failure;
  leftovers: Leftover[];
}

/** One image, from its builder's creation to its deletion. */
class Bake {
  readonly id = randomBytes(8).toString("hex");
  private hasBegunCapture = false;

  constructor(
    private readonly session: Session,
    private readonly log: AuditLog,
    private readonly job: Job,
  ) {}

  async build(installation: string | undefined): Promise<Omit<JobResult, "leftovers">> {
    const { session, log, job, id } = this;
    const { cloud, region, plan, image: base, slug, servers } = job;
    const [{ images }, client] = [CLOUDS[cloud], requireClient(cloud, session.env, session.signal)];
    // Kept nowhere, so nobody can log in to a builder once this process has gone.
    const { publicKey, privateKey } = keyPairFromSeed(randomBytes(32));
    const label = builderLabel(id);
    const request = { id, installation, label, region, plan, image: base, publicKey, userData: BUILDER_USER_DATA };
    const { builder, login } = await this.creating(`instance ${label}`, async () => {
      const made = await images.createBuilder(client, request);
      return { builder: made, login: await awaitLogin(made.ipv4, privateKey, session.signal) };
    });
    await this.record("builder", { id: builder.id, label, address: login.host, host_key: login.hostKey });

    for (const phase of [bakePhase(job.recipe), sealPhase()]) {
      const error = await runRecorded(session, log, { server: "builder", login }, phase);
      if (error) return { error };
    }
    this.hasBegunCapture = true;
    const capture = {
      bakeId: id,
      region,
      label: imageLabel(slug, id),
      description: describeImage(base, slug, servers),
    };
    return { image: await this.creating(`image ${capture.label}`, () => images.capture(client, builder, capture)) };
  }

  /** Deletes all that this bake has made, but for its finished image. */
  async clear(kept: CloudImage | undefined): Promise<Leftover[]> {
    const { session, job, id } = this;
    const isUnfinished = ({ image, bakeId }: Pick<CloudImage, "image" | "bakeId">): boolean =>
      bakeId === id && image !== kept?.image;
    const builder = await clearBuilder(session, job.cloud, id);
    const images = this.hasBegunCapture
      ? await clearImages(session, job.cloud, isUnfinished, imageLabel(job.slug, id))
      : [];
    return [...builder, ...images];
  }

  record(event: string, details: object): Promise<void> {
    return recordEvent(this.log, event, { cloud: this.job.cloud, bake_id: this.id, ...details });
  }

  private async creating<Made>(what: string, create: () => Promise<Made>): Promise<Made> {
    const step = { type: "resource", action: "create", what: `${this.job.cloud} ${what}` } as const;
    this.session.emit({ ...step, state: "started" });
    try {
      const made = await create();
      this.session.emit({ ...step, state: "done" });
      return made;
    } catch (error) {
      this.session.emit({ ...step, state: "failed" });
      throw error;
    }
  }
}

export function failureOf(error: unknown, { signal }: Session): Failure {
  if (signal?.aborted) return { message: INTERRUPTED };
  return { message: withAdvice(messageOf(error)), ...(error instanceof RateLimitError && { retryAt: error.retryAt }) };
}

/** @throws only before it has created anything. */
export async function runJob(session: Session, log: AuditLog, job: Job, installation?: string): Promise<JobResult> {
  const bake = new Bake(session, log, job);
  const lock = await lockTenant(lockOf(bake.id), "bake", session.env, session.database);
  try {
    const { slug, servers, region, plan, image: base } = job;
    // First, so that nothing is created which cannot be recorded.
    await bake.record("started", { slug, servers, region, plan, base });
    const built = await bake
      .build(installation)
      .catch((error: unknown) => ({ image: undefined, error: failureOf(error, session) }));
    const leftovers = await bake.clear(built.image);
    await bake
      .record(built.image ? "baked" : "failed", { image: built.image?.image, error: built.error?.message, leftovers })
      .catch((error: unknown) => session.warn(messageOf(error)));
    return { ...built, leftovers };
  } finally {
    await lock.release().catch((error: unknown) => session.warn(messageOf(error)));
  }
}
