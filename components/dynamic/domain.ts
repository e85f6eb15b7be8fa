import { CloudflareApi } from "../../clouds/dns/cloudflare";
import { type DomainNeeds, domainNeedsOf, domainProblems } from "../../clouds/dns/domain-checks";
import type { TenantSpec } from "../../spec/types";
import { isManagedRun } from "./handler";

interface Inputs {
  spec: string;
  domain: DomainNeeds;
  allowReplace: string[];
  cloudflareToken?: string;
}

/** What the library checks before a run, for plain Pulumi. A preview may not know `proposed.spec`. */
export async function domainObstacles(proposed: Inputs, accepted?: Pick<Inputs, "spec">): Promise<string[]> {
  if (isManagedRun()) return [];
  const { env } = process;
  const { domain: wanted, allowReplace, cloudflareToken } = proposed;
  const api = cloudflareToken ? new CloudflareApi(cloudflareToken, env) : CloudflareApi.from(env);
  const problems = await domainProblems({
    wanted,
    held: accepted && domainNeedsOf(JSON.parse(accepted.spec) as TenantSpec),
    allowReplace,
    api: wanted.dns === "cloudflare" ? api : undefined,
    env,
  });
  return problems.map(({ path, message }) => `${path}: ${message}`);
}
