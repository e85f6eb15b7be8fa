import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Anchor, anchorAt, openAnchoredLog } from "../../audit/anchored-log";
import { rememberLogPath } from "../../audit/locate";
import { CloudflareApi } from "../../clouds/dns/cloudflare";
import type { DomainNeeds } from "../../clouds/dns/domain-checks";
import { InputError, type Problem } from "../../core/errors";
import { enrollment, requireWindow } from "../../enrollment/client";
import { registryObjections } from "../../host/app/registry-replacement";
import { type Defaulted, keepDefaults } from "../../spec/defaults";
import { identityOf, windowNeeds } from "../../spec/enrollment-window";
import { expiryProblems } from "../../spec/expiry";
import { type TenantPlacement, objectionsTo } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { type Permissions, carryPermissions, spentProblems } from "./allow-replace";
import { domainObstacles } from "./domain";
import { type Handler, isManagedRun } from "./handler";
import { replacementProblems } from "./replacements";

export interface CharterInputs extends Permissions {
  outline: TenantPlacement;
  tenantId: string;
  /** The whole spec as JSON, secret. */
  spec: string;
  /** The keys that the spec leaves out. `outline` and `spec` hold the values that the servers were created with. */
  defaulted?: Defaulted;
  /** Whether the stack holds the SSH key of release 0.1.0, whose charter lacks this input. */
  exposedKey?: boolean;
  domain: DomainNeeds;
  /** Only where the stack's config holds it instead of the environment. */
  cloudflareToken?: string;
  /** The same for the other clouds, each under the name of its variable. */
  cloudTokens?: Record<string, string | undefined>;
}

export interface CharterDerived {
  /** Counts the specs that the tenant has had, apart from their expiry. */
  revision: number;
  anchor: Anchor;
  /** The run that accepted this spec, and when. */
  run: string;
  at: number;
}

/** A new expiry must not run the health check, or a tenant that is down could not be given more time. */
function apartFromExpiry({ spec }: CharterInputs): TenantSpec {
  return { ...(JSON.parse(spec) as TenantSpec), expiresAt: undefined };
}

const asReason = ({ path, message }: Problem): string => `${path}: ${message}`;

/** In a preview, a spec with a secret that is yet to be made is a placeholder instead of JSON. */
function knownSpec({ spec }: CharterInputs): TenantSpec | undefined {
  return spec.startsWith("{") ? (JSON.parse(spec) as TenantSpec) : undefined;
}

/** Not among `objections`: a preview needs no window, and neither need the machine that it runs on have the nodes. */
async function refuseUnadmitted(proposed: CharterInputs, accepted?: CharterInputs): Promise<void> {
  const spec = JSON.parse(proposed.spec) as TenantSpec;
  const old = accepted && (JSON.parse(accepted.spec) as TenantSpec);
  const before = old && { enrollment: old.enrollment, identities: old.servers.map(identityOf) };
  await requireWindow(process.env, windowNeeds(before, spec, proposed.allowReplace));
  for (const { label, node, ssh } of spec.servers) {
    if (node === undefined || old?.servers.some((server) => server.node === node)) continue;
    await (await enrollment()).identityOfNode(process.env, { label, node, host: ssh.host });
  }
}

/** A tenant's first resource. Nothing else is made or changed until it has accepted the spec. */
export const charter: Handler<CharterInputs, CharterDerived> = {
  carryOver(accepted, proposed) {
    const existing = knownSpec(accepted)?.servers ?? [];
    const { defaulted = {} } = proposed;
    const outline = keepDefaults(proposed.outline, defaulted, existing);
    const spec = knownSpec(proposed);
    return {
      ...proposed,
      ...(!isManagedRun() && carryPermissions(accepted, { ...proposed, outline })),
      outline,
      spec: spec ? JSON.stringify(keepDefaults(spec, defaulted, existing)) : proposed.spec,
      exposedKey: accepted.exposedKey ?? true,
    };
  },

  objections(accepted, proposed) {
    // The library has held the edit against the servers that really exist, which cannot be seen from here.
    if (isManagedRun()) return [];
    const spec = knownSpec(proposed);
    return [
      ...objectionsTo(accepted.outline, proposed.outline, proposed.allowReplace),
      ...spentProblems(proposed),
      ...expiryProblems(knownSpec(accepted)?.expiresAt, spec?.expiresAt),
      ...(spec ? registryObjections(accepted.outline, knownSpec(accepted), spec) : []),
    ].map(asReason);
  },

  isStale: (stored, inputs) =>
    stored.spec !== inputs.spec ||
    stored.exposedKey !== inputs.exposedKey ||
    !isDeepStrictEqual(stored.defaulted, inputs.defaulted),

  async obstacles(proposed, accepted) {
    const [before, spec] = [accepted && knownSpec(accepted), knownSpec(proposed)];
    const env = { ...process.env, ...proposed.cloudTokens };
    const problems = before && spec && !isManagedRun() ? await replacementProblems(before, spec, env) : [];
    return [...problems.map(asReason), ...(await domainObstacles(proposed, accepted))];
  },

  async derive(inputs, stored) {
    const { env } = process;
    const { slug } = inputs.outline;
    const expired = isManagedRun() || stored ? [] : expiryProblems(undefined, knownSpec(inputs)?.expiresAt);
    if (expired.length > 0) throw new InputError(expired);
    if (!isManagedRun()) await refuseUnadmitted(inputs, stored);
    const run = env.HIVEFORGE_RUN || randomUUID();
    const log = await openAnchoredLog(slug, stored?.anchor, env, { run });
    if (!isManagedRun()) {
      const spec = JSON.parse(inputs.spec) as TenantSpec;
      const api = inputs.cloudflareToken ? new CloudflareApi(inputs.cloudflareToken, env) : CloudflareApi.from(env);
      const clashes = spec.dns === "cloudflare" && api ? await api.clashes(spec, inputs.tenantId) : [];
      if (clashes.length > 0) throw new InputError(clashes);
    }
    const head = await (isManagedRun() ? log.append() : log.append({ kind: "run", event: "started" }));
    if (env.HIVEFORGE_AUDIT_LOG) rememberLogPath(slug, log.path, env);
    const isSame = stored !== undefined && isDeepStrictEqual(apartFromExpiry(stored), apartFromExpiry(inputs));
    return { revision: (stored?.revision ?? 0) + (isSame ? 0 : 1), anchor: anchorAt(log, head), run, at: Date.now() };
  },

  // Everything else depends on the charter, so it goes last.
  async deleted({ outline, anchor }) {
    if (isManagedRun()) return;
    await openAnchoredLog(outline.slug, anchor, process.env)
      .then((log) => log.append({ kind: "destroy", event: "finished", status: "DESTROYED" }))
      .catch((error: Error) => console.warn(`This destroy is not in the audit log. ${error.message}`));
  },
};
