import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { anchorAt, openAnchoredLog } from "../../audit/anchored-log";
import { rememberLogPath } from "../../audit/locate";
import type { Anchor, AuditFields } from "../../audit/records";
import type { DomainNeeds } from "../../clouds/dns/domain-checks";
import { managedRunOf, runIdOf } from "../../core/managed-run";
import { type Defaulted, keepDefaults } from "../../spec/kept-defaults";
import { type StoredMove, unfinishedMove } from "../../spec/move";
import type { TenantPlacement } from "../../spec/placement";
import type { SpareOrigin, StoredSpare } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import { claimDomains } from "./domain-claims";
import type { Handler } from "./handler";
import type { Permissions } from "./spent-allow-replace";

export interface AcceptedSpecInputs extends Permissions {
  /** It is not secret, and neither is `expiresAt`, so a tenant's status can be told without the passphrase. */
  outline: TenantPlacement;
  /** Empty for a tenant that does not expire. Releases before 0.3.0 did not store it. */
  expiresAt?: string;
  /** Since when it is suspended. Only a suspend and a resume write it, and every run carries it over. */
  suspendedAt?: string;
  /** A move that is not over. Only the library writes it. */
  move?: StoredMove;
  /** Only in the stack of a spare. */
  spare?: StoredSpare;
  /** The spare that the tenant's first servers came from. Only the library writes it. */
  fromSpare?: SpareOrigin;
  tenantId: string;
  /** The whole spec as JSON, secret. */
  spec: string;
  /** The keys that the spec leaves out. `outline` and `spec` hold the values that the servers were created with. */
  defaulted?: Defaulted;
  /** Whether the stack holds the SSH key of release 0.1.0, which did not store this input. */
  exposedKey?: boolean;
  domain: DomainNeeds;
  /** Only where the stack's config holds it instead of the environment. */
  cloudflareToken?: string;
  /** The same for the other clouds, each under the name of its variable. */
  cloudTokens?: Record<string, string | undefined>;
}

export interface AcceptedSpecDerived {
  /** Counts the specs that the tenant has had, apart from their expiry. It is 0 when a spare has just been taken. */
  revision: number;
  anchor: Anchor;
  /** The run that accepted this spec, and when. */
  run: string;
  at: number;
}

/** In a preview, a spec with a secret that is yet to be made is a placeholder instead of JSON. */
export function knownSpec({ spec }: AcceptedSpecInputs): TenantSpec | undefined {
  return spec.startsWith("{") ? (JSON.parse(spec) as TenantSpec) : undefined;
}

/** Completes a spec with the defaults that its servers were created with, and with what else the stack keeps. */
export function withStoredDefaults(accepted: AcceptedSpecInputs, proposed: AcceptedSpecInputs): AcceptedSpecInputs {
  const [existing, spec] = [knownSpec(accepted)?.servers ?? [], knownSpec(proposed)];
  const { defaulted = {} } = proposed;
  return {
    ...proposed,
    outline: keepDefaults(proposed.outline, defaulted, existing),
    spec: spec ? JSON.stringify(keepDefaults(spec, defaulted, existing)) : proposed.spec,
    exposedKey: accepted.exposedKey ?? true,
    ...(accepted.suspendedAt && { suspendedAt: accepted.suspendedAt }),
    ...(accepted.move && { move: accepted.move }),
    ...(accepted.fromSpare && { fromSpare: accepted.fromSpare }),
  };
}

/** Any run but the move's own declares one server of the two, and would delete the other. */
export function objectionsOfMove({ move, outline }: AcceptedSpecInputs): string[] {
  return move && !managedRunOf(process.env)?.moves ? [`tenant: ${unfinishedMove(outline.slug, move)}`] : [];
}

/** Refuses an audit log that is not the tenant's, appends `entries` to one that is, and stores its head. */
export async function accept(
  inputs: AcceptedSpecInputs,
  stored: (AcceptedSpecInputs & AcceptedSpecDerived) | undefined,
  entries: AuditFields[] = [],
): Promise<AcceptedSpecDerived> {
  const [{ env }, { slug }] = [process, inputs.outline];
  const run = runIdOf(env) ?? randomUUID();
  const log = await openAnchoredLog(slug, stored?.anchor, env, { run });
  const head = await claimDomains(env, inputs.outline, stored?.outline, () => log.append(...entries));
  if (env.HIVEFORGE_AUDIT_LOG) rememberLogPath(slug, log.path, env);
  // A new expiry must not run the health check, or a tenant that is down could not be given more time.
  const apartFromExpiry = (each: AcceptedSpecInputs): object => ({ ...knownSpec(each), expiresAt: undefined });
  const isSame =
    stored !== undefined && stored.revision > 0 && isDeepStrictEqual(apartFromExpiry(stored), apartFromExpiry(inputs));
  return { revision: (stored?.revision ?? 0) + (isSame ? 0 : 1), anchor: anchorAt(log, head), run, at: Date.now() };
}

/** A tenant's first resource, stored as a `Charter`. Nothing else is made or changed until it has accepted the spec. */
export const acceptedSpec: Handler<AcceptedSpecInputs, AcceptedSpecDerived> = {
  carryOver: withStoredDefaults,
  objections: objectionsOfMove,
  isStale: (stored, inputs) =>
    stored.revision === 0 ||
    stored.spec !== inputs.spec ||
    stored.exposedKey !== inputs.exposedKey ||
    !isDeepStrictEqual(stored.defaulted, inputs.defaulted),
  derive: accept,
};
