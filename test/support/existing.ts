import type { TenantResult } from "../../tenants/types";
import { run } from "./lab";
import { HIVEFORGE, specFile } from "./tenants";

const NO_TOKENS = { LINODE_TOKEN: undefined, HCLOUD_TOKEN: undefined, CLOUDFLARE_API_TOKEN: undefined };

/** The command inside the lab, with no cloud's token at all. */
export async function withoutTokens(...args: string[]) {
  const outcome = await run([...HIVEFORGE, ...args, "--json"], { env: NO_TOKENS });
  return { ...outcome, result: JSON.parse(outcome.stdout) as TenantResult };
}

export const upWithoutTokens = (spec: object, ...flags: string[]) =>
  withoutTokens("up", specFile({ dns: "manual", ...spec }), ...flags);
