import { cloudsOf, createdServers } from "../../clouds";
import { cloudProblems } from "../../clouds/checks";
import { pluginsFor } from "../../components/plugins";
import { sha256Hex } from "../../core/digest";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import { checkUserData } from "../../host/cloud-init";
import { type TenantInput, parseSpec } from "../../spec/parse";
import { MAX_SPARES, spareProblems } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import { BusyError } from "../../state/tenant-lock";
import { failureOf } from "../bake/bake-image";
import { ensureInstallations } from "../bake/installation-id";
import { monthlyCost } from "../cost";
import { inTurns } from "../rollout/in-turns";
import { missingTokens } from "../shared/cloud-inventory";
import { type Session, withSession, withTenantLock } from "../shared/session";
import type { CommonOptions } from "../types";
import { buildSpare } from "./build";
import { discardSpare } from "./discard";
import { fitOf, spareImagesOf } from "./fit";
import { whyDead } from "./inspect";
import { type FoundSpare, findSpares, isUsable, listSpares, readSpare } from "./list";
import type { DrainOptions, FillOptions, SparesResult } from "./types";

export { listSpares };

/** One fill or drain, and what it has done so far. */
class PoolChange {
  private readonly done: Pick<SparesResult, "built" | "deleted" | "error" | "leftovers"> = {
    ...{ built: [], deleted: [], error: null, leftovers: [] },
  };

  constructor(
    private readonly session: Session,
    private readonly options: CommonOptions & { force?: boolean },
  ) {}

  /** @param mayBeBusy Whether a spare that another run has, as one that is being taken, is no failure. */
  discard(spares: readonly FoundSpare[], { mayBeBusy }: { mayBeBusy: boolean }): Promise<void> {
    return inTurns(spares, async ({ name }) => {
      try {
        const leftovers = await discardSpare(this.session, this.options, name);
        if (leftovers?.length === 0) this.done.deleted.push(name);
        else if (leftovers) this.done.error ??= { message: `Not all of ${name} could be deleted.` };
        this.done.leftovers.push(...(leftovers ?? []));
      } catch (error) {
        if (!mayBeBusy || !(error instanceof BusyError)) this.fail(error);
      }
    });
  }

  /** After a failure it starts no more, since the next would most likely fail too, and be billed. */
  async build(spec: TenantSpec, pool: string, count: number): Promise<void> {
    const { session, options, done } = this;
    const { totals, complete } = await monthlyCost(spec, { env: session.env });
    const about = { pool, fit: fitOf(spec), images: spareImagesOf(spec), monthlyCost: { totals, complete } };
    let hasFailed = false;
    await inTurns(Array.from({ length: count }), async () => {
      if (hasFailed) return;
      try {
        const { slug, error, leftovers } = await buildSpare(session, options, spec, about);
        done.leftovers.push(...leftovers);
        if (!error) return void done.built.push(slug);
        done.error ??= error;
      } catch (error) {
        this.fail(error);
      }
      hasFailed = true;
    });
  }

  get built(): number {
    return this.done.built.length;
  }

  async result(): Promise<SparesResult> {
    return { ...(await listSpares({ env: this.options.env })), ...this.done, warnings: this.session.warnings };
  }

  private fail(error: unknown): void {
    const failure = failureOf(error, this.session);
    if (this.done.error && !this.session.signal?.aborted) this.session.warn(failure.message);
    this.done.error ??= failure;
  }
}

/** One tenant's log, named for a single run, must not get the records of spares. */
function withOwnLogs<Options extends CommonOptions>(options: Options): Options {
  return { ...options, env: { ...(options.env ?? process.env), HIVEFORGE_AUDIT_LOG: undefined } };
}

/** A spare is taken by writing its stack directly, under a lock that every run sees. */
function backendProblems({ backend, env }: Session): Problem[] {
  const compression = ["GZIP", "ZSTD"]
    .flatMap((format) => [`PULUMI_DIY_BACKEND_${format}`, `PULUMI_SELF_MANAGED_STATE_${format}`])
    .find((variable) => /^(1|true)$/i.test(env[variable] ?? ""));
  if (compression) return [{ path: compression, message: "A compressed stack cannot be a spare's. Unset this." }];
  const message = "Spares need their stacks in a folder or in PostgreSQL. Use one of those, or `hiveforge bake`.";
  return backend.objects ? [] : [{ path: "PULUMI_BACKEND_URL", message }];
}

/** Those of a pool's spares that fit the spec and pass their check. */
async function stillGood(session: Session, spares: readonly FoundSpare[], fit: string): Promise<FoundSpare[]> {
  const good = new Set<FoundSpare>();
  await inTurns(spares.filter(isUsable), async (spare) => {
    const isStillSpare = async (): Promise<boolean> =>
      isUsable((await readSpare(session, spare.name)) ?? { state: "taken" });
    try {
      const why = spare.stored?.fit === fit ? await whyDead(session, spare.name) : "It does not fit the spec.";
      if (!(await isStillSpare())) return;
      if (why) session.note(`${spare.name} is of no more use. ${why}`);
      else good.add(spare);
    } catch (error) {
      if (await isStillSpare()) throw error;
    }
  });
  return spares.filter((spare) => good.has(spare));
}

/** `fillSpares` for a spec that is already parsed. */
export async function fillPool(spec: TenantSpec, given: FillOptions): Promise<SparesResult> {
  const options = withOwnLogs(given);
  const { count, pool = spec.slug } = options;
  if (!Number.isInteger(count) || count < 0 || count > MAX_SPARES) {
    throw InputError.at("count", `is ${count}. Give a whole number from 0 to ${MAX_SPARES}.`);
  }
  if (!/^[a-z0-9][a-z0-9-]{0,62}$/.test(pool)) {
    throw InputError.at("pool", `is ${JSON.stringify(pool)}. Use up to 63 lower-case letters, digits and hyphens.`);
  }
  refuseAny(spareProblems(spec));
  checkUserData(spec);
  return withTenantLock(`hiveforge-pool-${sha256Hex(pool).slice(0, 16)}`, "spares fill", options, async (session) => {
    const { env, signal } = session;
    refuseAny([...backendProblems(session), ...missingTokens(cloudsOf(spec), env)]);
    const own = (await findSpares(session)).filter(({ stored }) => (stored?.pool ?? pool) === pool);
    const good = await stillGood(session, own, fitOf(spec));
    const missing = count - good.filter(({ state }) => state === "ready").length;
    if (missing > 0) {
      refuseAny(await cloudProblems(spec, [], env, { signal }));
      await session.backend.requireEngine(pluginsFor({ dns: "manual", servers: createdServers(spec) }));
      // Builds that ran at once would make one each.
      await ensureInstallations(session);
    }
    const change = new PoolChange(session, options);
    const useless = own.filter((spare) => !good.includes(spare) && spare.state !== "building");
    await change.discard(useless, { mayBeBusy: true });
    if (missing > 0) await change.build(spec, pool, missing);
    // An old spare goes only once a new one is there.
    await change.discard(good.slice(0, Math.max(0, good.length + change.built - count)), { mayBeBusy: true });
    return change.result();
  });
}

/**
 * Makes a pool hold `count` spares for tenants like this one. It replaces those that are dead, are old or no longer fit,
 * and deletes any beyond that count. A fill that fails resolves, with its error.
 * @throws InputError if the spec or a token is refused, and BusyError if the pool is being filled. Nothing has changed then.
 */
export async function fillSpares(input: TenantInput | unknown, options: FillOptions): Promise<SparesResult> {
  const { folder, env = process.env } = options;
  // A spare holds no secret, so none has to be at hand.
  return fillPool(parseSpec(input, { folder, env, keyOptional: true, onUnreadSecret: () => undefined }), options);
}

/** Deletes the spares of a pool, or all of them, and confirms that in the clouds' listings. One that fails resolves, with its error. */
export function drainSpares(given: DrainOptions = {}): Promise<SparesResult> {
  const options = withOwnLogs(given);
  return withSession(options, async (session) => {
    const { pool } = options;
    const all = await findSpares(session);
    const doomed = all.filter(({ stored }) => pool === undefined || stored?.pool === pool);
    if (doomed.length === 0 && all.length > 0) session.warn(`The pool ${pool} has no spares, though others have.`);
    const change = new PoolChange(session, options);
    await change.discard(doomed, { mayBeBusy: false });
    return change.result();
  });
}
