import { isDeepStrictEqual } from "node:util";
import { type StoredRelease, releasesIn } from "../components/dynamic/releases";
import { isMapping, mapValues, withoutUndefined } from "../core/data";
import { InputError } from "../core/errors";
import { withPresentSecrets } from "../spec/compose/present-secrets";
import { holderOf } from "../spec/hostnames";
import type { AppSpec, TenantSpec } from "../spec/types";
import { Operation } from "./shared/audited-operation";
import { openTenant, refuseIfShared, tenantState, withSession, withTenantLock } from "./shared/session";
import type { TenantState } from "./stack/state";
import { givenSpec } from "./stack/vpn-peers";
import type { CommonOptions, TenantResult } from "./types";
import { upUnderLock } from "./up";

export interface Release extends Omit<StoredRelease, "app"> {
  /** `current` is the last one that was healthy. A rollback can return to one that is `kept`. */
  state: "current" | "kept" | "gone";
}

export interface RollbackOptions extends CommonOptions {
  /**
   * The number of the release to return to.
   * @default the one before the current; after a failed `up` the current, and after a failed rollback its release again
   */
  to?: number;
  /** Also returns to that release's secrets, which may have been replaced because they leaked. */
  oldSecrets?: boolean;
}

export interface RollbackResult extends TenantResult {
  /** The number of the release that it returned to. */
  returnedTo: number;
  /** The secrets that keep their present value, not the release's: `NAME`, `NAME in ./app.env` or `./key.txt`. */
  keptSecrets: string[];
}

function healthyOf(slug: string, state: TenantState): { spec: TenantSpec; releases: StoredRelease[] } {
  const spec = state.healthySpec;
  if (!spec) throw InputError.at("tenant", `${slug} was never healthy, so it has no release. Run \`hiveforge up\`.`);
  if (!holderOf(spec, "app")) throw InputError.at("tenant", `${slug} runs no app, so it has no releases.`);
  return { spec, releases: releasesIn(state.dynamic("Healthy")) };
}

/** The last releases that were healthy, newest first. It reads the stack, and asks no server. */
export function listReleases(slug: string, options: CommonOptions = {}): Promise<Release[]> {
  return withSession(options, async (session) =>
    healthyOf(slug, await tenantState(session, slug)).releases.map(({ app, ...release }, index) => ({
      ...release,
      state: index === 0 ? "current" : app ? "kept" : "gone",
    })),
  );
}

/** The release's app, with a digest on each image whose tag has meant another since, or may do so at the next pull. */
export function pinnedApp(app: AppSpec, { images }: StoredRelease, all: readonly StoredRelease[]): AppSpec {
  const seen = all.flatMap((release) => Object.values(release.images));
  const pinned = (service: string, isPulledAgain: boolean): string | undefined => {
    const [tag, digest] = images[service]?.split("@") ?? [];
    const hasMoved = seen.some((other) => other.startsWith(`${tag}@`) && other !== images[service]);
    return digest && (hasMoved || isPulledAgain) ? images[service] : undefined;
  };
  if (app.image) return { ...app, image: pinned("app", false) ?? app.image };
  if (!isMapping(app.compose?.services)) return app;
  const services = mapValues(app.compose.services, (service, name) => {
    if (!isMapping(service)) return service;
    const image = pinned(name, !/^(missing|if_not_present|never|build)$/.test(`${service.pull_policy ?? "missing"}`));
    return image ? { ...service, image } : service;
  });
  return { ...app, compose: { ...app.compose, services } };
}

/** The app with which a rollback returns to `release`, which is one of `all` and is kept. */
function appAfter(
  release: StoredRelease,
  all: readonly StoredRelease[],
  oldSecrets: boolean,
): { app: AppSpec; kept: string[] } {
  const [now, old] = [all[0]?.app, pinnedApp(release.app as AppSpec, release, all)];
  const { app, kept } = oldSecrets || !now ? { app: old, kept: [] } : withPresentSecrets(old, now);
  // An old login may have been revoked, while the image may still have to be pulled.
  return { app: withoutUndefined({ ...app, registries: now?.registries ?? app.registries }), kept };
}

/** @param failed The app of a run that did not become healthy, if that was the last. */
export function planRollback(
  slug: string,
  releases: readonly StoredRelease[],
  failed: AppSpec | undefined,
  { to, oldSecrets = false }: RollbackOptions,
): { release: StoredRelease; app: AppSpec; keptSecrets: string[] } {
  const kept = releases.filter(({ app }) => app);
  const wasTried = (release: StoredRelease): boolean =>
    isDeepStrictEqual(failed, appAfter(release, releases, oldSecrets).app);
  const byDefault = failed ? (kept.find(wasTried) ?? kept[0]) : kept[1];
  const release = to === undefined ? byDefault : kept.find(({ number }) => number === to);
  if (!release && to === undefined)
    throw InputError.at("tenant", `${slug} has had only one release, so there is none to return to.`);
  if (!release)
    throw InputError.at(
      "--to",
      `Release ${to} is not kept. Name one of: ${kept.map(({ number }) => number).join(", ")}.`,
    );
  const { app, kept: keptSecrets } = appAfter(release, releases, oldSecrets);
  const [current, ...earlier] = releases;
  // A rollback that is run again finds that its first run has made the current release.
  const isRepeat = isDeepStrictEqual(current?.app, appAfter(release, earlier, oldSecrets).app);
  if (keptSecrets.length > 0 && !failed && !isRepeat && isDeepStrictEqual(app, current?.app)) {
    throw InputError.at(
      "--old-secrets",
      `Release ${release.number} differs from the current one only in the secret ${keptSecrets.join(", ")}. ` +
        "If the old value is still safe to use, pass --old-secrets.",
    );
  }
  return { release, app, keptSecrets };
}

/** The app that was applied last, if it is no release: its run failed, or it waits for a resume. */
function unreleasedApp(state: TenantState, healthy: TenantSpec): AppSpec | undefined {
  const [current] = releasesIn(state.dynamic("Healthy"));
  const isWaiting = state.suspendedAt !== undefined && !isDeepStrictEqual(healthy.app, current?.app);
  return state.isHealthy && !isWaiting ? undefined : (state.spec ?? healthy).app;
}

/** The number of the release to which `rollBackTenant` would return now. @throws InputError if it would refuse. */
export function rollbackTarget(slug: string, options: RollbackOptions = {}): Promise<number> {
  return withSession(options, async (session) => {
    const state = await tenantState(session, slug);
    const { spec, releases } = healthyOf(slug, state);
    return planRollback(slug, releases, unreleasedApp(state, spec), options).release.number;
  });
}

/**
 * Applies the last healthy spec with an earlier release's `app`, as a release of its own. Data is not rolled back.
 * A run that fails resolves. @throws InputError if there is no such release. Nothing has been changed then.
 */
export function rollBackTenant(slug: string, options: RollbackOptions = {}): Promise<RollbackResult> {
  return withTenantLock(slug, "rollback", options, async (session) => {
    const { stack, state } = await openTenant(session, slug);
    refuseIfShared(stack, state);
    const { spec, releases } = healthyOf(slug, state);
    const { release, app, keptSecrets } = planRollback(slug, releases, unreleasedApp(state, spec), options);
    const operation = await Operation.open("rollback", session, slug, state);
    await operation.record({ event: "started", release: release.number, images: release.images, keptSecrets });
    const result = await upUnderLock(session, { spec: { ...givenSpec(spec, state), app } }, { checkExpiry: false });
    await operation.record({ event: "finished", release: release.number, status: result.error ? "failed" : "ok" });
    result.audit.records++;
    return { ...result, returnedTo: release.number, keptSecrets };
  });
}
