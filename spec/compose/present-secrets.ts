/** An earlier release's app, with the present value of each secret that has been replaced since. */
import { mapValues } from "../../core/data";
import type { AppSpec } from "../types";
import { type AppFiles, DOT_ENV, appFileOf, bytesOf, isExecutable, keyOf, linesOf } from "./app-files";
import { isSecretName, valuesThatLookSecret } from "./file-secrets";
import { isUnknown } from "./interpolation";
import { withPresentMountedSecrets } from "./mounted-secrets";
import { envFilesOf, isRelative, referencesOf } from "./mounts";
import { entriesOf } from "./places";
import { envFilesIn } from "./service-variables";
import { hasCompose, namesUsedBy, resolve, variablesOf } from "./variables";

interface EnvFile {
  text: string;
  isRaw: boolean;
  values: Map<string, string>;
}

/** Where an app may hold a secret. */
interface Holdings {
  secretEnv: Record<string, string>;
  envFiles: Map<string, EnvFile>;
  /** By a Compose secret's name, its file. */
  secretFiles: Map<string, string>;
  /** The variables that name an image, whose tag often looks like a secret. */
  inImages: Set<string>;
}

const START = String.raw`^([^\S\n]*(?:export[^\S\n]+)?([\p{L}\p{N}_.[\]-]+)[^\S\n]*[=:][^\S\n]*)`;
const ENTRY = new RegExp(String.raw`${START}("(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|.*?(?=[^\S\n]+#|$))`, "gmu");
const RAW_ENTRY = new RegExp(`${START}(.*)`, "gmu");
const entryIn = ({ isRaw }: EnvFile): RegExp => (isRaw ? RAW_ENTRY : ENTRY);

function holdingsOf(app: AppSpec): Holdings {
  const holdings: Holdings = {
    secretEnv: app.secretEnv,
    envFiles: new Map(),
    secretFiles: new Map(),
    inImages: new Set(),
  };
  const { files } = app;
  if (!hasCompose(app) || !files) return holdings;
  const variables = variablesOf(app);
  const resolved = resolve(app, variables.forCompose);
  const named = entriesOf(resolved, "services").flatMap(([name, service]) => envFilesOf(name, service));
  for (const { key, entries } of [...envFilesIn(app, resolved, variables.all), { key: DOT_ENV, ...variables.dotEnv }]) {
    if (files[key] === undefined) continue;
    const isRaw = key !== DOT_ENV && named.some((each) => each.isRaw && keyOf(each.path) === key);
    const values = new Map([...entries].map(([name, { value }]) => [name, value]));
    holdings.envFiles.set(key, { text: linesOf(files[key]), isRaw, values });
  }
  for (const [name, { file }] of entriesOf(resolved, "secrets")) {
    if (isRelative(file) && files[keyOf(file)] !== undefined) holdings.secretFiles.set(name, keyOf(file));
  }
  const images = entriesOf(app.compose, "services").map(([, { image }]) => image);
  return { ...holdings, inImages: namesUsedBy({ images }) };
}

/** The value of a variable that has moved, unless the places that have it now disagree. */
function movedValue({ secretEnv, envFiles }: Holdings, name: string): string | undefined {
  if (Object.hasOwn(secretEnv, name)) return secretEnv[name];
  const [value, ...others] = new Set([...envFiles.values()].flatMap(({ values }) => values.get(name) ?? []));
  return value === undefined || others.length > 0 || isUnknown(value) ? undefined : value;
}

/** An env file holds settings too, which a rollback is there to take back. */
function isReplacedSecret(name: string, written: string, present: string, { inImages }: Holdings): boolean {
  // What it takes from another variable is that one's to keep.
  const literal = written.startsWith("'") ? written : written.replace(/(?<![$\\])\$(\{\w+\}|\w+)/g, "");
  const own = literal.replace(/^(["'])([^]*)\1$/, "$2");
  if (own === "" || /^(true|false|yes|no|on|off)$/i.test(own)) return false;
  const isShortNumber = /^\d{1,7}[a-z]?$/.test(own) && !/(pass(word)?|pwd?|pin|secret)$/i.test(name);
  if (isSecretName(name)) return !isShortNumber;
  return !inImages.has(name) && valuesThatLookSecret(own.slice(0, 8192)).some((part) => !present.includes(part));
}

function quoted(value: string): string {
  return /^[\w@%+=:,./-]*$/.test(value) ? value : `"${value.replace(/[\\"$]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** The text of an env file, and the variables whose values have been exchanged in it. */
function withPresentValues(
  key: string,
  file: EnvFile,
  old: Holdings,
  now: Holdings,
): { text: string; names: string[] } {
  const twin = now.envFiles.get(key);
  const inTwin = new Map(twin && [...twin.text.matchAll(entryIn(twin))].map(([, , name, written]) => [name, written]));
  const names = new Set<string>();
  const text = file.text.replace(entryIn(file), (entry, start: string, name: string, written: string) => {
    const [value, asWritten] = [twin?.values.get(name) ?? movedValue(now, name), inTwin.get(name)];
    const isSame = asWritten === written || value === file.values.get(name);
    if (value === undefined || isSame || !isReplacedSecret(name, written, value, old)) return entry;
    names.add(name);
    // The present entry may use a variable that the earlier release lacks.
    const standsAlone = twin?.isRaw === file.isRaw && !asWritten?.includes("$");
    if (asWritten !== undefined && (standsAlone || isUnknown(value))) return start + asWritten;
    return start + (file.isRaw ? value : quoted(value));
  });
  return { text, names: [...names] };
}

/** `kept` names each secret that is not as `earlier` had it: a variable, a variable in a file, or a file. */
export function withPresentSecrets(earlier: AppSpec, present: AppSpec): { app: AppSpec; kept: string[] } {
  const [old, now] = [holdingsOf(earlier), holdingsOf(present)];
  const secretEnv = mapValues(earlier.secretEnv, (value, name) => {
    // A file that had the name already holds a variable of its own.
    const isInFile = [...old.envFiles.values()].some(({ values }) => values.has(name));
    return (isInFile && !Object.hasOwn(now.secretEnv, name) ? undefined : movedValue(now, name)) ?? value;
  });
  const kept = Object.keys(secretEnv).filter((name) => secretEnv[name] !== earlier.secretEnv[name]);
  if (!earlier.files) return { app: { ...earlier, secretEnv }, kept };

  const files: AppFiles = { ...earlier.files };
  for (const [key, file] of old.envFiles) {
    const { text, names } = withPresentValues(key, file, old, now);
    if (names.length === 0) continue;
    const same = text === now.envFiles.get(key)?.text ? present.files?.[key] : undefined;
    files[key] = same ?? appFileOf(Buffer.from(text), isExecutable(files[key] ?? ""));
    kept.push(...names.map((name) => `${name} in ${key}`));
  }
  for (const [name, key] of old.secretFiles) {
    const file = present.files?.[now.secretFiles.get(name) ?? key];
    if (file === undefined || bytesOf(file).equals(bytesOf(files[key] ?? ""))) continue;
    files[key] = file;
    kept.push(key);
  }
  const seen = [...old.envFiles.keys(), ...old.secretFiles.values()];
  const others = Object.fromEntries(Object.entries(files).filter(([key]) => !seen.includes(key)));
  const references = hasCompose(earlier) ? referencesOf(resolve(earlier)) : [];
  const mounted = withPresentMountedSecrets(others, present.files ?? {}, references);
  return { app: { ...earlier, secretEnv, files: { ...files, ...mounted } }, kept: [...kept, ...Object.keys(mounted)] };
}
