/*
 * The last change of a backend's passphrase, which is stored beside its stacks. It holds the former passphrases,
 * encrypted with the present one and never the other way round. So the present one opens everything at every moment.
 */
import { parseObject } from "../../core/data";
import { sha256Hex } from "../../core/digest";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { hasPassphrase, passphraseError, readPassphrase } from "../settings";
import { decrypt, encrypt, keyOf, newSalt, stretch } from "./cipher";
import type { BackendObjects } from "./objects";

const KEY = "hiveforge-passphrase.json";

export interface PassphraseChange {
  /** The id of the run that began it. */
  id: string;
  /** In ISO 8601. */
  at: string;
  actor: string;
  /** No tenant may be changed while it is `switching`. While it is `finishing`, only logs and old copies are left. */
  state: "switching" | "finishing" | "done";
  /** The one salt of every stack. */
  salt: string;
  /** The newest first. A fingerprint is of the key that the passphrase gives with `salt`. */
  former: { fingerprint: string; encrypted: string }[];
}

const fingerprintOf = async (passphrase: string, salt: string): Promise<string> =>
  sha256Hex((await stretch(passphrase, salt)).toString("hex"));

export async function readChange(objects: BackendObjects | undefined): Promise<PassphraseChange | undefined> {
  const text = (await objects?.read(KEY))?.toString();
  if (text === undefined) return undefined;
  const change = parseObject(text);
  if (typeof change?.salt === "string" && Array.isArray(change.former)) return change as unknown as PassphraseChange;
  throw InputError.at(KEY, "is damaged. Restore it to the backend's root. If the last rekey had finished, delete it.");
}

export function writeChange(objects: BackendObjects, change: PassphraseChange): Promise<void> {
  return objects.write(KEY, `${JSON.stringify(change, null, 2)}\n`);
}

export async function newChange(
  author: Pick<PassphraseChange, "id" | "actor">,
  passphrase: string,
  formerPassphrases: readonly string[],
): Promise<PassphraseChange> {
  const { salt, key } = await newSalt(passphrase);
  const former = formerPassphrases.map(async (each) => ({
    fingerprint: await fingerprintOf(each, salt),
    encrypted: encrypt(each, key),
  }));
  return { ...author, at: new Date().toISOString(), state: "switching", salt, former: await Promise.all(former) };
}

/** Undefined unless `passphrase` is the present one. */
export async function formerPassphrases(
  change: PassphraseChange | undefined,
  passphrase: string,
): Promise<string[] | undefined> {
  const key = change && (await keyOf(change.salt, passphrase));
  return key && change.former.map(({ encrypted }) => decrypt(encrypted, key).toString());
}

/** Any other passphrase passes, since a backend may hold stacks that never had the common one. */
export async function refuseFormerPassphrase(change: PassphraseChange | undefined, env: Environment): Promise<void> {
  if (!change || !hasPassphrase(env)) return;
  const own = await fingerprintOf(readPassphrase(env), change.salt);
  if (!change.former.some(({ fingerprint }) => fingerprint === own)) return;
  const finding = `This is a former passphrase: ${change.actor} changed it at ${change.at}.`;
  const unfinished = change.state === "done" ? "" : " If that `hiveforge rekey` was interrupted, run it again.";
  throw passphraseError(finding + unfinished, env);
}
