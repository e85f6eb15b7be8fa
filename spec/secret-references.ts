/** `{ fromEnv: NAME }` and `{ fromFile: PATH }`, which any secret of a spec may be. */
import { camelCase, isMapping, refuse } from "../core/data";
import type { SecretReference } from "./key";

export const VARIABLE_NAME = /^[A-Za-z_]\w{0,254}$/;

const FORMS = "Write { fromEnv: NAME } or { fromFile: PATH }, or the secret itself as text.";

/** Each of these opens every tenant, and a tenant's secrets are stored on its servers. */
const OWN_CREDENTIALS =
  /^(PULUMI_(CONFIG_PASSPHRASE|ACCESS_TOKEN)|HIVEFORGE_((NEW_)?AUDIT_KEY|API_TOKEN|DATABASE_URL)|LINODE_(API_)?TOKEN|HCLOUD_TOKEN|CLOUDFLARE_API_TOKEN|RESTIC_PASSWORD)$/;

/** Whether a value is meant as a reference, be it a good one or not. */
export function isReference(value: unknown): boolean {
  return isMapping(value) && Object.keys(value).some((key) => ["fromEnv", "fromFile"].includes(camelCase(key)));
}

/** No message repeats what is not a name, since that may be the secret itself. */
export function referenceIn(mapping: Record<string, unknown>): SecretReference {
  const [[spelling = "", given] = [], second] = Object.entries(mapping).filter(([, value]) => value !== undefined);
  const key = camelCase(spelling);
  if (second || (key !== "fromEnv" && key !== "fromFile")) refuse(`is a mapping of another form. ${FORMS}`);
  const target = typeof given === "string" ? given.trim() : "";
  if (key === "fromFile") return target ? { fromFile: target } : refuse("needs the path of a file after fromFile.");
  if (!VARIABLE_NAME.test(target)) {
    refuse('needs the name of a variable after fromEnv: letters, digits and "_", with no "$".');
  }
  if (OWN_CREDENTIALS.test(target)) {
    refuse(`cannot be $${target}, which hiveforge manages all tenants with. Make this tenant a secret of its own.`);
  }
  return { fromEnv: target };
}

/** An editor or `echo` ends a single line with a line break, which is no part of it. A key in PEM needs its last one. */
export function withoutLineEnd(secret: string): string {
  return /^([^\r\n]*)[\r\n]\s*$/.exec(secret)?.[1] ?? secret;
}

export function secretInFile(text: string): string {
  if (text.trim() === "") refuse("is empty. Put the secret in it.");
  const secret = withoutLineEnd(text);
  // Windows' `echo secret > file` adds one, and nobody sees it.
  if (!secret.includes("\n") && secret !== secret.trim()) {
    refuse("has a space before or after the secret. Remove it, or use fromEnv if it is part of the secret.");
  }
  return secret;
}
