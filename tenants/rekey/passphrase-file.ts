/* hiveforge's own file of the passphrase. A variable, or a file of the user's, is theirs to change. */
import { randomBytes } from "node:crypto";
import { realpathSync, rmSync, statSync } from "node:fs";
import { InputError } from "../../core/errors";
import { createFileOnce, readIfPresent, replaceFile } from "../../core/files";
import { type Environment, homeOf } from "../../core/home";
import { passphrasePath } from "../../engine/settings";
import type { Passphrases } from "./types";

const MIN_LENGTH = 16;

const ownPath = (env: Environment): string => passphrasePath({ HIVEFORGE_HOME: homeOf(env) });
const pendingPath = (env: Environment): string => `${ownPath(env)}.new`;

/** The variable by which the user gives the passphrase, unless it comes from hiveforge's own file. */
export function passphraseVariable(env: Environment): string | undefined {
  if (env.PULUMI_CONFIG_PASSPHRASE) return "PULUMI_CONFIG_PASSPHRASE";
  return passphrasePath(env) === ownPath(env) ? undefined : "PULUMI_CONFIG_PASSPHRASE_FILE";
}

/** Trimmed as the engine trims a file's, so that it is the same in a file and in a variable. */
export function checkedPassphrase(text: string): string {
  const passphrase = text.trim();
  const fix = "Make one with: openssl rand -hex 32";
  if (/\p{C}/u.test(passphrase)) throw InputError.at("passphrase", `must be one line of printable text. ${fix}`);
  if (passphrase.length >= MIN_LENGTH) return passphrase;
  throw InputError.at(
    "passphrase",
    `The new one must have at least ${MIN_LENGTH} characters, and has ${passphrase.length}. ${fix}`,
  );
}

export function generatedPassphrase(env: Environment): string {
  const variable = passphraseVariable(env);
  if (!variable) return randomBytes(32).toString("base64url");
  throw InputError.at(
    "--new-passphrase-file",
    `is needed, since the passphrase comes from ${variable}, which hiveforge cannot change. ` +
      "Make one with `openssl rand -hex 32`, and store it where you keep the old one.",
  );
}

/** A new passphrase is on disk before anything is encrypted with it. */
export function keepPending(env: Environment, passphrase: string): void {
  if (!passphraseVariable(env)) replaceFile(pendingPath(env), `${passphrase}\n`, `${pendingPath(env)}.draft`);
}

export function pendingPassphrase(env: Environment): string | undefined {
  return readIfPresent(pendingPath(env))?.trim();
}

/**
 * Replaces the passphrase in the file, if it is a former one, and returns the path if the file has the present one. The
 * former one is kept, because it still opens the user's old copies of the backend, and any other backend of this home.
 */
export function storePassphrase(env: Environment, { present, former }: Passphrases, at: string): string | null {
  const path = ownPath(env);
  const held = readIfPresent(path)?.trim();
  if (held === undefined || (held !== present && !former.includes(held))) return null;
  if (held !== present) {
    createFileOnce(`${path}.until-${at.replace(/[-:.]/g, "")}`, `${held}\n`);
    const [target, { uid, gid, mode }] = [realpathSync(path), statSync(path)];
    replaceFile(target, `${present}\n`, `${target}.draft`, { uid, gid, mode });
  }
  if (pendingPassphrase(env) === present) rmSync(pendingPath(env));
  return path;
}
