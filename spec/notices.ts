import { LETS_ENCRYPT } from "./certificates";
import { composeNotices } from "./compose/notices";
import { domainOf, holderOf } from "./hostnames";
import type { TenantSpec } from "./types";

/** What an operator should know about a tenant that is otherwise fine. */
export function noticesOf(spec: TenantSpec): string[] {
  const notices: string[] = composeNotices(spec);
  if (!spec.tls.wildcard && holderOf(spec, "app")) {
    notices.push(`Names under *.${domainOf(spec)} have no certificate. Set tls.wildcard to true to get one for them.`);
  }
  if (spec.tls.acmeDirectory === LETS_ENCRYPT.staging && !spec.tls.trustedCa) {
    notices.push(
      "No system trusts Let's Encrypt's staging certificates, so the tls phase will fail. Set tls.trustedCa to the " +
        "roots at https://letsencrypt.org/docs/staging-environment/.",
    );
  }
  for (const { label, ssh, node } of spec.enrollment === "required" ? spec.servers : []) {
    if (!ssh || ssh.hostKey || node) continue;
    notices.push(`The first contact with ${label} is taken on trust. Give its ssh.hostKey, or enroll it and set node.`);
  }
  return notices;
}
