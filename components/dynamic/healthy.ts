import { actorOf } from "../../audit/author";
import { openTenantLog } from "../../audit/locate";
import { type AuditFields, REVOCATION } from "../../audit/records";
import type { TenantSpec } from "../../spec/types";
import { historyOf } from "../../state/record";
import { GENERATED } from "../resource-names";
import type { Handler } from "./handler";
import { releasesIn, withRelease } from "./releases";

export interface HealthyInputs {
  slug: string;
  /** The accepted spec and its revision at the time. */
  revision: number;
  spec: string;
  /** The ids of the health checks that passed. */
  executions: string[];
  /** What the app runs, by service. Releases before 0.4.0 did not store it. */
  images?: Record<string, string>;
  isSuspended?: boolean;
  /** Whether a phase `services` left the app to a resume when it last ran, and so reported no images. */
  isDeferred?: boolean;
}

/** The secrets that an edit of the spec has given, changed or taken out. A restore must not undo that. */
function replacedSecrets(before: string, after: string): string[] {
  const [old, spec] = [before, after].map((json) => JSON.parse(json) as TenantSpec);
  return (["serverSecret", "registryPassword"] as const).flatMap((key) =>
    old?.[key] === spec?.[key] ? [] : [GENERATED[key]],
  );
}

/** Appends under the id of the log's last run. Under plain Pulumi this process would otherwise make up an id of its own. */
export async function appendToLastRun(slug: string, entry: AuditFields): Promise<void> {
  const log = openTenantLog(slug, process.env, { createKey: false });
  await log.append({ ...entry, run: (await historyOf(log, process.env)).run });
}

/** A tenant's last resource. That it exists says that the tenant was once healthy, whatever failed since. */
export const healthy: Handler<HealthyInputs, { releases?: string }> = {
  isStale: (stored, inputs) =>
    stored.revision !== inputs.revision ||
    stored.spec !== inputs.spec ||
    `${stored.executions}` !== `${inputs.executions}`,
  async derive({ slug, spec, images = {}, isSuspended, isDeferred }, stored) {
    const replaced = stored ? replacedSecrets(stored.spec, spec) : [];
    if (replaced.length > 0) await appendToLastRun(slug, { kind: REVOCATION, replaced });
    const earlier = releasesIn(stored);
    // The app has not run yet. The resume lists it, if it turns out healthy.
    if (isDeferred && isSuspended) return { releases: JSON.stringify(earlier) };
    const running = isDeferred && Object.keys(images).length === 0 ? (earlier[0]?.images ?? {}) : images;
    const made = { at: new Date().toISOString(), actor: actorOf(process.env), images: running };
    return { releases: JSON.stringify(withRelease(earlier, spec, made)) };
  },
};
