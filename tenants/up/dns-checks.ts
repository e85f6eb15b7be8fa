import { CLOUDFLARE_TOKEN, CloudflareApi } from "../../clouds/dns/cloudflare";
import { type DomainCheck, domainNeedsOf, domainProblems } from "../../clouds/dns/domain-checks";
import type { Problem } from "../../core/errors";
import { isPlaceholder } from "../../spec/placeholders";
import type { TenantSpec } from "../../spec/types";
import type { TenantState } from "../stack/state";

export type DnsCheck = Pick<DomainCheck, "allowReplace" | "env" | "signal" | "isUntrusted">;
type DnsFindings = { problems: Problem[]; zone?: string };

/** Why a spec's names could not be served or certified, and the id of the zone that its records go to. */
export async function checkDns(spec: TenantSpec, state: TenantState, run: DnsCheck): Promise<DnsFindings> {
  const { env, signal } = run;
  const { cloudflareToken } = spec.tls;
  const api = spec.dns === "cloudflare" ? CloudflareApi.from(env, signal) : undefined;
  // A preview may not have the token.
  const hasToken = cloudflareToken !== undefined && !isPlaceholder(cloudflareToken);
  const wildcardApi = hasToken ? new CloudflareApi(cloudflareToken, env, signal) : undefined;
  const noZone = (await api?.checkZone(spec.baseDomain, CLOUDFLARE_TOKEN)) ?? [];
  if (noZone.length > 0) return { problems: noZone };

  const wildcard = (await wildcardApi?.checkZone(spec.baseDomain, "tls.cloudflareToken")) ?? [];
  const records = state.tracked.filter(({ kind }) => kind === "record").map(({ id }) => id);
  const problems = await Promise.all([
    api?.clashes(spec, state.tenantId, records) ?? [],
    domainProblems({
      ...run,
      wanted: domainNeedsOf(spec),
      held: state.healthySpec && domainNeedsOf(state.healthySpec),
      api: api ?? (wildcard.length === 0 ? wildcardApi : undefined),
    }),
  ]);
  return { problems: [...wildcard, ...problems.flat()], zone: (await api?.zoneOf(spec.baseDomain))?.id };
}
