/*
 * Cloudflare's plugin writes a record whole, so an update would undo whatever an operator has set on it in the console,
 * and `ignoreChanges` alone keeps only what the stack has seen. So each run reads the records first. A record that
 * must change is written with the operator's settings. For any other record those settings are ignored in the diff.
 */
import type * as pulumi from "@pulumi/pulumi";
import type { RecordReply } from "../../clouds/dns/cloudflare";
import { TTL_SECONDS } from "../../clouds/dns/record-plan";

export interface RecordSettings {
  ttl: number;
  proxied: boolean;
  tags?: string[];
  settings?: { ipv4Only?: boolean; ipv6Only?: boolean };
  privateRouting?: boolean;
}

const OPERATORS = ["ttl", "proxied", "tags", "settings", "privateRouting", "comment"];

/** @param isDirect For a name that serves WireGuard or DNS, neither of which Cloudflare's proxy carries. */
export function settingsOf(live: RecordReply | undefined, isDirect: boolean): RecordSettings {
  if (!live) return { ttl: TTL_SECONDS, proxied: false };
  const { ipv4_only: ipv4Only, ipv6_only: ipv6Only } = live.settings ?? {};
  return {
    ttl: live.ttl,
    proxied: Boolean(live.proxied) && !isDirect,
    tags: live.tags,
    settings: ipv4Only === undefined && ipv6Only === undefined ? undefined : { ipv4Only, ipv6Only },
    privateRouting: live.private_routing,
  };
}

/** Only a transform can choose a resource's options by the values of its inputs: it runs once they have resolved. */
export function ignoringSettingsIf(isUpToDate: () => boolean): pulumi.ResourceTransform {
  return ({ props, opts }) =>
    isUpToDate()
      ? { props, opts: { ...opts, ignoreChanges: [...(opts.ignoreChanges ?? []), ...OPERATORS] } }
      : undefined;
}
