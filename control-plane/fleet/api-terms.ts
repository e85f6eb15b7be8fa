/*
 * The library's messages advise on the command line. Where the API has a way of its own, they are reworded. Only whole
 * phrases are matched, since a message may quote an app's output. Rewording twice changes nothing more.
 */
import { z } from "zod";
import { isMapping } from "../../core/data";
import type { Problem } from "../../core/errors";

/** The flags that are a problem's path, and what stands for them here. */
const PATHS: Record<string, string> = {
  "--to": "to",
  "--old-secrets": "oldSecrets",
  "--snapshot": "backup",
  "--from": "from",
  "--abandon": "move",
  "--registry-only": "registryOnly",
  "--repo": "HIVEFORGE_BACKUP_REPOSITORY",
  "--audit-log": "audit log",
};

const UP = "`(?:hiveforge )?up(?: FILE)?";
const phrase = (source: string): RegExp => new RegExp(source.replaceAll("UP", UP), "g");

/** The more particular come first. */
const PHRASES: [RegExp, string][] = [
  // A spec's problems.
  [
    /Give your SSH public key or its path \([^)]*\), here or with --authorized-key/g,
    "Give the text of your SSH public key, or set HIVEFORGE_AUTHORIZED_KEY for the service",
  ],
  [/, here or with --(?:name|base-domain)/g, ""],
  [/Add it with --authorized-key/g, "Add it there"],
  [/, or pass --ssh-key/g, ""],
  [/Pass --ssh-key, or set/g, "Set"],
  [/given with --ssh-key/g, "that was given"],
  [/ --lab and --dry-run need none\./g, ""],
  [/ The lab \(--lab\) and a dry run \(--dry-run\) do without\./g, ""],
  [/one of `hiveforge bake --list`/g, "an image that has been baked"],

  // Edits and runs.
  [phrase("UP --allow-replace ([\\w-]+)`"), "an edit with ?allowReplace=$1"],
  [phrase("UP --allow-replace`"), "an edit with ?allowReplace"],
  [/--allow-replace ([\w-]+)(?: \([^)]*Pulumi[^)]*\))?/g, "?allowReplace=$1"],
  [/pass --rename/g, "take it over under its own name and base domain first"],
  [/pass --force/g, "destroy it with ?force=true"],
  [/ --no-rollback keeps a new server for that\./g, ""],
  [phrase("Run UP --repair`"), "Repair the tenant"],
  [phrase("(?<=^|\\. )UP --repair`"), "A repair"],
  [phrase("UP --repair`"), "a repair"],
  [phrase("UP` carries on, and `hiveforge destroy` deletes it"), "A retry carries on, and destroying it deletes it"],
  [phrase("(Apply `protect: false`) with UP`"), "$1"],
  [phrase("Run UP` with the tenant's file"), "Release the image again from the machine that has it"],
  [phrase("Run UP` with (the old spec|that edit mended or taken back)"), "Edit it again with $1"],
  [phrase("Run UP`(?: with its spec)?"), "Retry its run"],
  [phrase("run UP`"), "apply the spec"],
  [phrase("([Tt]he (?:last|next)) UP`"), "$1 run"],
  [/Run `hiveforge reboot [^`]*`/g, "Reboot the tenant"],
  [/`hiveforge status [^`]+` shows/g, "Its status shows"],
  [/ `hiveforge status` lists those that there are\./g, ""],
  [/`hiveforge check` says/g, "A check says"],

  // Moves.
  [/`hiveforge move ([\w-]+) --finish`/g, "POST /tenants/$1/move with {}"],
  [/`hiveforge move ([\w-]+) --abandon`/g, "DELETE /tenants/$1/move"],
  [/`hiveforge move(?: FILE)?`(?: \(over HTTP[^)]*\))?/g, "POST /tenants/SLUG/move"],
  [/Run (?=(?:POST|DELETE) \/tenants)/g, "Send "],

  // Releases and backups.
  [/pass --old-secrets/g, "set `oldSecrets`"],
  [/, or pass --partial to back up the rest/g, ", or back up the rest with ?partial=true"],
  [/ To use the default one instead, start `serve` once with --forget-backups\./g, ""],
  [/, unless it has --keep-all/g, ""],
  [/--repo puts them/g, "HIVEFORGE_BACKUP_REPOSITORY puts them"],
  [/`hiveforge backup \S+ --list` has them/g, "Choose one from the tenant's backups"],
  [/pass --from /g, "set `from` to "],
  [/with --registry-only/g, "with `registryOnly`"],

  // The audit log.
  [/"hiveforge audit verify" says/g, "its verdict says"],
  [/`hiveforge audit verify` says/g, "Its verdict says"],
  [/\("hiveforge audit export"\)/g, "(download the log)"],
  [/, or name (?:them|another file) with --audit-log or HIVEFORGE_AUDIT_LOG/g, ""],
  [/: change or drop --audit-log or HIVEFORGE_AUDIT_LOG/g, ""],
];

const PATH_IN_TEXT = new RegExp(`(?<=^|\\s)(${Object.keys(PATHS).join("|")}): `, "g");

export function inApiTerms(text: string): string {
  if (!/--|`|"hiveforge/.test(text)) return text;
  const reworded = PHRASES.reduce((rest, [pattern, words]) => rest.replace(pattern, words), text);
  return reworded.replace(PATH_IN_TEXT, (_, flag: string) => `${PATHS[flag]}: `);
}

/** For a message in a view. Every answer is parsed by its view, so none can leave as the library wrote it. */
export const advice = z.string().overwrite(inApiTerms);

/** The same for an event's `message`, and for the `warnings` of an operation's result. */
export function withApiTerms<T>(value: T): T {
  if (!isMapping(value)) return value;
  const { message, warnings } = value;
  return {
    ...value,
    ...(typeof message === "string" && { message: inApiTerms(message) }),
    ...(Array.isArray(warnings) && { warnings: warnings.map((warning) => inApiTerms(`${warning}`)) }),
  };
}

export function problemsInApiTerms(problems: readonly Problem[]): Problem[] {
  return problems.map(({ path, message }) => ({
    path: Object.hasOwn(PATHS, path) ? `${PATHS[path]}` : path,
    message: inApiTerms(message),
  }));
}
