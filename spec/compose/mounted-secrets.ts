/** The secrets in a mounted file that is neither an env file nor a Compose secret, for a rollback to keep. */
import { type AppFiles, appFileOf, bytesOf, isExecutable, textOf } from "./app-files";
import { isSecretName, secretSettingsIn } from "./file-secrets";
import type { Reference } from "./mounts";

const SETTINGS = /\.(conf|cnf|cfg|ini|toml|ya?ml|json|xml|properties|hcl|vcl|template|tmpl)$/i;
const CODE = /\.([cm]?js|sh|py|rb|php|lua)$/i;
const KEY_STORE = /\.(key|p12|pfx|jks|keytab|acl)$/i;
/** A name with no ending, or with one that says nothing of what the file holds. */
const PLAIN_NAME = /^\.?[^.]+(\.(txt|secret|token|pem))?$/i;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY/;

function isWhollySecret(key: string, text: string | undefined, references: readonly Reference[]): boolean {
  const paths = [key, ...references.flatMap((each) => (each.key === key && each.target) || [])];
  const names = paths.map((path) => path.slice(path.lastIndexOf("/") + 1));
  if (PRIVATE_KEY.test(text ?? "") && !CODE.test(key)) return true;
  return names.some((name) => KEY_STORE.test(name) || (PLAIN_NAME.test(name) && isSecretName(name) && !CODE.test(key)));
}

/** A line's secret, and the rest of the line, by which its twin is found. In code, only a quoted value is one. */
function secretOf(line: string, isCode: boolean): { value: string; around: string } | undefined {
  const value = secretSettingsIn(line).at(-1);
  if (value === undefined || (isCode && !/["'@]/.test(line.charAt(line.lastIndexOf(value) + value.length))))
    return undefined;
  return { value, around: line.slice(0, line.lastIndexOf(value)).replace(/[\s"']/g, "") };
}

/** Settings that have the same name are paired in their order. */
function withPresentSettings(old: string, now: string, isCode: boolean): string {
  const secretsIn = (text: string): ReturnType<typeof secretOf>[] =>
    text.split("\n").map((line) => secretOf(line.trimEnd(), isCode));
  const [was, is] = [secretsIn(old), secretsIn(now)];
  const lines = old.split("\n").map((line, index) => {
    const secret = was[index];
    if (!secret) return line;
    const [own, twins] = [was, is].map((all) => all.filter((each) => each?.around === secret.around));
    const twin = twins?.some((each) => each?.value === secret.value) ? secret : twins?.[own?.indexOf(secret) ?? 0];
    const at = line.lastIndexOf(secret.value);
    return line.slice(0, at) + (twin ?? secret).value + line.slice(at + secret.value.length);
  });
  return lines.join("\n");
}

/** Those of the earlier files that held a secret which has been replaced, each with the present one in its place. */
export function withPresentMountedSecrets(
  earlier: AppFiles,
  present: AppFiles,
  references: readonly Reference[],
): AppFiles {
  const changed = Object.entries(earlier).flatMap(([key, old]) => {
    const now = present[key];
    return now === undefined || bytesOf(now).equals(bytesOf(old)) ? [] : [{ key, old, now, text: textOf(old) }];
  });
  const hasNewKey = changed.some(({ text }) => PRIVATE_KEY.test(text ?? ""));
  const kept: AppFiles = {};
  for (const { key, old, now, text } of changed) {
    // An old certificate would not go with the present key.
    const isOfKey = hasNewKey && text?.startsWith("-----BEGIN") === true;
    if (isOfKey || isWhollySecret(key, text, references)) kept[key] = now;
    else if (text !== undefined && (SETTINGS.test(key) || CODE.test(key) || /(^|\/)[^./]+$/.test(key))) {
      const merged = withPresentSettings(text, textOf(now) ?? "", CODE.test(key));
      if (merged !== text) kept[key] = appFileOf(Buffer.from(merged), isExecutable(old));
    }
  }
  return kept;
}
