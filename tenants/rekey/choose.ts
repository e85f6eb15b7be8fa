/* Decides whether a call begins a change or finishes the last, and with which passphrases. */
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { hasPassphrase, passphraseError, readPassphrase } from "../../engine/settings";
import {
  type PassphraseChange,
  formerPassphrases,
  refuseFormerPassphrase,
} from "../../engine/storage/passphrase-change";
import { checkedPassphrase, generatedPassphrase, pendingPassphrase } from "./passphrase-file";
import type { Passphrases, RekeyRequest } from "./types";

export interface Choice extends Passphrases {
  /** The change to finish. Absent for a new one. */
  resumed?: PassphraseChange;
}

async function inForce(last: PassphraseChange, candidates: (string | undefined)[]): Promise<Passphrases | undefined> {
  for (const present of candidates) {
    const former = present && (await formerPassphrases(last, present));
    if (former) return { present, former };
  }
  return undefined;
}

export async function choose(
  env: Environment,
  request: RekeyRequest,
  last: PassphraseChange | undefined,
): Promise<Choice> {
  const given = request.passphrase === undefined ? undefined : checkedPassphrase(request.passphrase);
  if (!hasPassphrase(env)) throw passphraseError("No passphrase is set.", env);
  const own = readPassphrase(env);
  const now = last ? await inForce(last, [own, given, pendingPassphrase(env)]) : { present: own, former: [] };
  if (!now) {
    await refuseFormerPassphrase(last, env);
    throw passphraseError("This is not the passphrase that the last rekey gave this backend.", env);
  }
  const isAnother = given !== undefined && given !== now.present;
  if (last && (last.state !== "done" || request.finish || given === now.present || own !== now.present)) {
    if (!isAnother) return { ...now, resumed: last };
    const finding = `is not the one that ${last.actor} began to change to at ${last.at}.`;
    throw InputError.at("passphrase", `${finding} Finish that change first, with no new passphrase.`);
  }
  if (request.finish)
    throw InputError.at("--finish", "has nothing to finish: this backend's passphrase was never changed.");
  const former = [now.present, ...now.former];
  const present = given ?? generatedPassphrase(env);
  if (!former.includes(present)) return { present, former };
  throw InputError.at("passphrase", "is the present passphrase, or a former one. Choose a new one.");
}
