import { sha256Hex } from "../core/digest";

export const MAX_LABEL_LENGTH = 63;

/** The name of the audit log in which `sweep` records what it deletes. No tenant may have it. */
export const SWEEP_LOG = "hiveforge-sweep";

/** The same for `bake`. */
export const BAKE_LOG = "hiveforge-bake";

/** Names under a base domain that its owner needs, or that browsers, mail programs and people trust. */
export const RESERVED_SLUGS: ReadonlySet<string> = new Set(
  `admin api app auth autoconfig autodiscover billing blog cdn dashboard docs ftp help hostmaster imap isatap localhost
  login mail mta-sts mx ns ns1 ns2 pop pop3 postmaster registry smtp sso static status support vpn webmail wpad
  www ${SWEEP_LOG} ${BAKE_LOG}`.split(/\s+/),
);

const CLOUD_PREFIX = "hf";
const HASH_LENGTH = 10;

/** Lower case ASCII with single hyphens, at most 63 characters. Empty if the name has no letter or digit. */
export function slugify(name: string): string {
  // Symbols go first, or they would be spelled out: a rocket as "rocket", ™ as "tm".
  const words = name
    .normalize("NFC")
    .replace(/['’\p{Cf}]/gu, "")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ");
  const folded = words.normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return hyphenate(/^[ -~]*$/.test(folded) ? folded : transliterate(words), MAX_LABEL_LENGTH);
}

/** A name for a cloud resource: as much of `parts` as fits, then a hash that keeps apart those that read alike. */
export function cloudLabel(parts: string[], maxLength: number): string {
  const hash = sha256Hex(JSON.stringify(parts)).slice(0, HASH_LENGTH);
  const room = Math.min(maxLength, MAX_LABEL_LENGTH) - `${CLOUD_PREFIX}-${hash}`.length;
  if (room < 0) throw new RangeError(`A cloud label does not fit in ${maxLength} characters.`);
  const readable = hyphenate(parts.join("-"), Math.max(room - 1, 0));
  return [CLOUD_PREFIX, readable, hash].filter(Boolean).join("-");
}

/** Whether `cloudLabel` could have made this name. */
export function isCloudLabel(label: string): boolean {
  return new RegExp(`^${CLOUD_PREFIX}-([a-z0-9-]+-)?[0-9a-f]{${HASH_LENGTH}}$`).test(label);
}

function hyphenate(text: string, maxLength: number): string {
  const words = text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return words.join("-").slice(0, maxLength).replace(/-$/, "");
}

function transliterate(text: string): string {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- half a megabyte that few names need
  const { default: anyAscii } = require("any-ascii") as { default: (text: string) => string };
  return anyAscii(text).replace(/['`]/g, "");
}
