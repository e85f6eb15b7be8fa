/* Plain Pulumi keeps a stack's salt, and its secret settings, in a file of the user's project. */
import { readFileSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError, unlessThrows } from "../../core/errors";
import { replaceFile } from "../../core/files";
import { whyUnreadable } from "../../core/text";
import { CONFIG, EncryptedFile, type Reencrypter } from "../../engine/storage/reencrypt";
import type { RekeyRequest } from "./types";

const NAME = /^Pulumi\..+\.(ya?ml|json)$/;

const read = (path: string): EncryptedFile => new EncryptedFile(readFileSync(path), CONFIG);

function filesAt(path: string): string[] {
  try {
    const isFolder = statSync(path).isDirectory();
    const names = isFolder ? readdirSync(path).filter((name) => NAME.test(name)) : [""];
    return names.map((name) => realpathSync(join(path, name))).filter((file) => read(file).salt);
  } catch (error) {
    throw InputError.at(path, whyUnreadable(error));
  }
}

export function namedConfigFiles({ config = [] }: RekeyRequest): string[] {
  return config.flatMap((path) => {
    const files = filesAt(resolve(path));
    if (files.length > 0) return files;
    throw InputError.at(path, "holds no `encryptionsalt`. Name a Pulumi.STACK.yaml, or the folder that has it.");
  });
}

/** A file with another salt may be for another backend, whose passphrase has not changed. */
export function projectConfigFiles({ project }: RekeyRequest, salts: ReadonlySet<string>): string[] {
  const files = project === undefined ? [] : (unlessThrows(() => filesAt(project)) ?? []);
  return files.filter((file) => salts.has(`${read(file).salt}`));
}

/** Returns those that it has changed. */
export async function convertConfigFiles(paths: readonly string[], by: Reencrypter): Promise<string[]> {
  const converted: string[] = [];
  for (const path of paths) {
    const bytes = await by.convert(read(path));
    if (!bytes) continue;
    const { uid, gid, mode } = statSync(path);
    replaceFile(path, bytes, `${path}.draft`, { uid, gid, mode });
    converted.push(path);
  }
  return converted;
}
