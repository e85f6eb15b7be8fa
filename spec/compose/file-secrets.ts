/** What of the travelling files may be shown. Where there is doubt, a file is not. */
import { MASK } from "../../core/secret";
import { type AppFiles, DOT_ENV, isWithin, textOf } from "./app-files";
import { isUnknown } from "./interpolation";
import { type Reference, referencesOf } from "./mounts";
import { entriesOf } from "./places";
import { envFilesIn } from "./service-variables";
import { type ComposeApp, namesUsedBy, resolve, variablesOf } from "./variables";

const SECRET_WORD =
  /pass(word|wd|phrase)|(?<!(proxy|cgi|wsgi|grpc)_|by)pass(?![a-z])|pwd|(?<![a-z])(pw|pin|psk|dsn|flag)(?![a-z])|secret|token|cred|keys?(?![a-z])|salt|pepper|bearer|auth(?!or\b)|identified|webhook|licen[sc]e|private|cookie/i;
const SECRET_PATH = /pass|secret|token|cred|key|auth|user|acl|flag|private|(^|[/._-])env([/._-]|$)/i;
const SETTINGS_OR_CODE =
  /(\.(conf|cnf|cfg|ini|toml|ya?ml|json|xml|properties|hcl|vcl|template|tmpl|html?|css|md|[cm]?js|sh|py|rb|php|lua)|\/Caddyfile)$/i;

const LOGIN = /[\w.-]:([^\s:/@]+)@/;
const HASH_OR_FLAG = /\$\w{1,8}\$\S{8}|[A-Za-z]\{[^\s{}]{4,}\}/;
const SETTING = /^(\s*(?:export\s+)?["']?[\w.-]+["']?(?:\s*[=:]\s*|\s+))(\S.*)$/;

const LARGEST_SHOWN = 32 * 1024;
const LONGEST_LINE = 1000;

/** Runs of characters that no language has for a word. */
function randomWordsIn(text: string): string[] {
  const isRandom = (word: string): boolean =>
    (/\d/.test(word) && /[a-z]/i.test(word)) || (word.match(/[a-z][A-Z]/g) ?? []).length > 3;
  return (text.match(/[\w+=-]{16,}/g) ?? []).filter(isRandom);
}

export function valuesThatLookSecret(text: string): string[] {
  return [
    ...randomWordsIn(text),
    ...[LOGIN.exec(text)?.[1], HASH_OR_FLAG.exec(text)?.[0]].filter((each) => each !== undefined),
  ];
}

export const isSecretName = (name: string): boolean => SECRET_WORD.test(name);

const indentOf = (line: string): number => line.search(/\S/);
const withoutQuotes = (value: string): string => value.trim().replace(/^["']|["']?[,;]?$/g, "");

/** Undefined if the line speaks of a secret whose value may be on another line. */
function shownLine(line: string, next: string): string | undefined {
  if (!SECRET_WORD.test(line)) return valuesThatLookSecret(line).length > 0 ? MASK : line;
  const [, start = "", value = ""] = SETTING.exec(line) ?? [];
  const isWhole = /^("[^"]*"|'[^']*'|[^\s"'`|>=:#<([{\\][^"'`<([{\\]*)[,;]?\s*$/.test(value);
  const isPlain = SECRET_WORD.test(start) && valuesThatLookSecret(start).length === 0;
  return isPlain && isWhole && indentOf(next) <= indentOf(line) ? start + MASK : undefined;
}

function shownText(text: string): string | undefined {
  const lines = text.split(/\r?\n/);
  if (text.length > LARGEST_SHOWN || lines.some(({ length }) => length > LONGEST_LINE)) return undefined;
  // In a list of names and values, the word that gives a secret away is not on the secret's line.
  if (text.includes("-----BEGIN") || (SECRET_WORD.test(text) && /\bvalue\b/i.test(text))) return undefined;
  const shown = lines.map((line, index) => shownLine(line, lines[index + 1] ?? ""));
  return shown.includes(undefined) ? undefined : shown.join("\n");
}

function isSecretFile(key: string, references: readonly Reference[]): boolean {
  return (
    SECRET_PATH.test(key) ||
    references.some(
      ({ key: path, kind, target = "" }) =>
        isWithin(key, path) && (kind === "env_file" || kind === "secrets" || SECRET_PATH.test(target)),
    )
  );
}

/** What a preview has of a file: settings and code without their secrets, and nothing of any other file. */
export function shownFile(files: AppFiles, key: string, references: readonly Reference[]): string {
  const text = textOf(files[key] ?? "");
  const mayShow = text !== undefined && SETTINGS_OR_CODE.test(key) && !isSecretFile(key, references);
  return (mayShow ? shownText(text) : undefined) ?? MASK;
}

/** A shorter value that only looks like a secret is more often a word that the logs need. */
const SHORTEST_GUESS = 8;
const LONGEST_SECRET = 8 * 1024;

/** The value of a setting that is named like a secret, and the password in a URL. */
export function secretSettingsIn(line: string): string[] {
  if (line.length > LONGEST_LINE) return [];
  const [, start = "", value = ""] = SETTING.exec(line) ?? [];
  const found = [...(SECRET_WORD.test(start) ? [withoutQuotes(value)] : []), LOGIN.exec(line)?.[1] ?? ""];
  return found.filter((each) => each.length >= SHORTEST_GUESS && !/^\/|[\s(]/.test(each));
}

const known = new WeakMap<ComposeApp, string[]>();

/** The values in the files that are masked wherever else they turn up, as in a log of the app's. */
export function secretsInFiles(app: ComposeApp): string[] {
  if (!app.files) return [];
  const secrets = known.get(app) ?? findSecrets(app, app.files);
  known.set(app, secrets);
  return secrets;
}

function findSecrets(app: ComposeApp, files: AppFiles): string[] {
  const variables = variablesOf(app);
  const resolved = resolve(app, variables.forCompose);
  const references = referencesOf(resolved);
  const envFiles = new Set(
    [variables.dotEnv, ...envFilesIn(app, resolved, variables.all)].map(({ entries }) => entries),
  );
  // An image's tag is often a commit's hash, and the audit log must be able to name the image.
  const inImages = namesUsedBy({ images: entriesOf(app.compose, "services").map(([, { image }]) => image) });
  const looksSecret = (name: string, value: string): boolean =>
    isSecretName(name) || (!inImages.has(name) && valuesThatLookSecret(value.slice(0, LONGEST_LINE)).length > 0);
  const ofEnvFiles = [...envFiles]
    .flatMap((entries) => [...entries])
    .filter(([name, { value }]) => looksSecret(name, value))
    .flatMap(([name, { value }]) => [
      ...(value.length >= SHORTEST_GUESS || (/pass|secret/i.test(name) && !/^(true|false)$/i.test(value))
        ? [value]
        : []),
      ...valuesThatLookSecret(value.slice(0, LONGEST_LINE)).filter(({ length }) => length >= SHORTEST_GUESS),
    ]);

  const ofOthers = Object.entries(files).flatMap(([key, file]) => {
    const text = textOf(file) ?? "";
    const kinds = references.filter((each) => isWithin(key, each.key)).map(({ kind }) => kind);
    if (key === DOT_ENV || kinds.includes("env_file") || text.length > LARGEST_SHOWN) return [];
    const isOneWord = isSecretFile(key, references) && !/\s/.test(text.trim());
    const isWhole =
      (kinds.includes("secrets") || isOneWord || text.includes("PRIVATE KEY")) && text.length <= LONGEST_SECRET;
    return [...(isWhole ? [text.trim()] : []), ...text.split(/\r?\n/).flatMap(secretSettingsIn)];
  });
  return [...new Set([...ofEnvFiles, ...ofOthers])].filter((value) => value !== "" && !isUnknown(value));
}
