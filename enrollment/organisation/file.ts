import { existsSync } from "node:fs";
import { InputError } from "../../core/errors";
import { replaceFile } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import { readText } from "../../core/text";
import { cachedByFile } from "../file-cache";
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

/** As `loadOrganisation`, for a caller that asks again and again. */
export const currentOrganisation = cachedByFile(organisationFile, loadOrganisation);

export function readOrganisation(path: string): Organisation {
  return parseOrganisation(readText(path, MAX_RECORD_BYTES), path);
}

export function saveOrganisation(env: Environment, organisation: Organisation): void {
  privateFolder(enrollmentFolder(env));
  replaceFile(organisationFile(env), formatOrganisation(organisation));
}
