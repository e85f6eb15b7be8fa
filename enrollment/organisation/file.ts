import { existsSync, statSync } from "node:fs";
import { InputError } from "../../core/errors";
import { replaceFile } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import { readText } from "../../core/text";
import { enrollmentFolder, organisationFile } from "../paths";
import { formatOrganisation, parseOrganisation } from "./chain";
import type { Organisation } from "./record";

/** Room for about a thousand revisions with five admins. */
export const MAX_RECORD_BYTES = 16 * 1024 * 1024;

/** This machine's copy of the record, checked. */
export function loadOrganisation(env: Environment): Organisation {
  const path = organisationFile(env);
  if (existsSync(path)) return readOrganisation(path);
  throw InputError.at(
    path,
    "this machine has no organisation. Create one with `hiveforge-admin create`, or join one with `hiveforge-admin join`.",
  );
}

/** Returns a reader of the record that parses it again only when the file has changed. */
export function followOrganisation(env: Environment): () => Organisation {
  let last: { version: string; organisation: Organisation } | undefined;
  return () => {
    const stats = statSync(organisationFile(env), { bigint: true, throwIfNoEntry: false });
    const version = `${stats?.ino} ${stats?.ctimeNs}`;
    if (last?.version !== version) last = { version, organisation: loadOrganisation(env) };
    return last.organisation;
  };
}

export function readOrganisation(path: string): Organisation {
  return parseOrganisation(readText(path, MAX_RECORD_BYTES), path);
}

export function saveOrganisation(env: Environment, organisation: Organisation): void {
  privateFolder(enrollmentFolder(env));
  replaceFile(organisationFile(env), formatOrganisation(organisation));
}
