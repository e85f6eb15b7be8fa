/** Works out which files travel with a compose file, and reads those that the spec does not hold already. */
import { posix } from "node:path";
import { refuse } from "../../core/data";
import type { Reader } from "../reader";
import { type AppFile, type AppFiles, bytesOf, DOT_ENV, faultOfKey, isExecutable, isWithin, textOf } from "./app-files";
import { MAX_FILES, MAX_FILES_BYTES } from "./app-files";
import { type Disk, OVER_THE_LIMIT } from "./disk";
import { pathOfFile } from "./given-files";
import { holdsData, isDatabaseFile, isDataTarget, looksLikeFile } from "./local-data";
import { type Reference, referencesOf } from "./mounts";
import { pathOf } from "./places";
import { envFilesIn } from "./service-variables";
import { type ComposeApp, namesUsedBy, resolve, variablesOf } from "./variables";

export interface Sources {
  given: Map<string, AppFile> | undefined;
  /** Undefined where the spec is all that there is. */
  disk: Disk | undefined;
  /** The `.env` beside a tenant's file is not taken unless the compose file names it. It may hold the operator's tokens. */
  hasOwnFolder: boolean;
}

/** Each path is looked for once for each file. */
const MAX_REFERENCES = 2000;

/**
 * Undefined for a compose file that refers to nothing beside itself. Otherwise the result is there even when it is
 * empty: it tells a later parse, in another folder, not to look on the disk.
 */
export function gatherFiles(app: ComposeApp, sources: Sources, reader: Reader): AppFiles | undefined {
  const { disk, given = new Map<string, AppFile>() } = sources;
  const current = (): AppFiles =>
    Object.fromEntries([...new Map([...(disk?.files ?? []), ...given])].sort(([a], [b]) => (a < b ? -1 : 1)));
  const names = namesUsedBy(app.compose);
  const early = referencesOf(resolve(app));
  const mayMatter = names.size > 0 || early.some(({ kind }) => kind === "env_file");
  if (disk && !given.has(DOT_ENV) && mayMatter && (sources.hasOwnFolder || early.some(({ key }) => key === DOT_ENV))) {
    // A folder of this name is a Python environment.
    reader.attempt("app.compose", () => disk.look(DOT_ENV)?.isFile() && disk.read(DOT_ENV));
  }

  const variables = variablesOf({ ...app, files: current() });
  const resolved = resolve(app, variables.forCompose);
  const references = referencesOf(resolved);
  if (references.length > MAX_REFERENCES) {
    reader.report("app.compose", `refers to more than ${MAX_REFERENCES} paths beside itself. Mount their folder.`);
    return undefined;
  }

  const data = [...(app.dataFolders ?? [])];
  const isData = (key: string): boolean => data.some((folder) => isWithin(key, folder));
  const keys = (): string[] => [...given.keys(), ...(disk?.files.keys() ?? [])];
  // A folder inside another comes first, so that data in it does not make data of the outer one.
  const inOrder = references.toSorted(
    (a, b) => b.key.length - a.key.length || Number(!a.isWritable) - Number(!b.isWritable),
  );
  const sound = inOrder.filter((reference) =>
    reader.attempt(pathOf(reference.place), () => {
      const fault = faultOfKey(reference.key);
      if (fault) refuse(fault);
      if (disk && reference.isWritable && !isData(reference.key) && isLocalData(reference, disk, data)) {
        data.push(reference.key);
        const warning = `${reference.key} holds data that was written on this machine, so nothing in it travels. List it in app.dataFolders to say so, and mount by itself any file in it that must travel.`;
        reader.warn(`${pathOf(reference.place)}: ${warning}`);
      }
      return true;
    }),
  );

  for (const reference of sound.toReversed()) {
    const { key, kind, isOptional, isWritable } = reference;
    reader.attempt(pathOf(reference.place), () => {
      if (kind === "mount" && data.includes(key)) return;
      const stats = given.has(key) ? undefined : disk?.look(key);
      if (kind === "mount" && isData(key) && stats?.isDirectory()) return;
      if (kind === "env_file" && stats?.isDirectory()) refuse(`${key} is a folder. Name a file in it.`);
      if (stats) disk?.read(key, (inner) => data.includes(inner) || given.has(inner));
      if (stats || isOptional || keys().some((each) => (kind === "env_file" ? each === key : isWithin(each, key))))
        return;
      if (kind !== "mount" || looksLikeFile(reference)) refuse(missing(reference, sources));
      const isFilled = references.some(
        (other) => other.isWritable && (isWithin(key, other.key) || isWithin(other.key, key)),
      );
      if (!isWritable && !isFilled)
        reader.warn(`${pathOf(reference.place)}: ${key} does not exist, so the service gets an empty folder.`);
    });
  }

  // The spec keeps no `.env` that nothing uses.
  envFilesIn({ ...app, files: current() }, resolved, (name) => void names.add(name));
  const { entries, fault } = variables.dotEnv;
  const isUsed = [...names].some((name) => variables.given(name) === undefined && (fault || entries.has(name)));
  if (!isUsed && !references.some(({ key }) => key === DOT_ENV)) disk?.files.delete(DOT_ENV);

  const files = current();
  checkGiven(app, [...given.keys()], references, reader);
  checkWhole(files, reader);
  checkScripts(files, reader);
  return sources.given || references.length > 0 || keys().length > 0 ? files : undefined;
}

function isLocalData(reference: Reference, disk: Disk, data: readonly string[]): boolean {
  const { key } = reference;
  const [stats, path] = [disk.look(key), disk.pathOf(key)];
  if (stats?.isFile() && isDatabaseFile(path)) {
    refuse(
      `${key} is a database of this machine's. Mount a folder or a named volume for it, or mount it with ":ro" if it is meant to travel.`,
    );
  }
  if (!stats?.isDirectory()) return false;
  const known = new Set(data.map((folder) => disk.pathOf(folder)));
  return holdsData(path, (inner) => known.has(inner), isDataTarget(reference));
}

function missing({ key, kind }: Reference, { disk, hasOwnFolder }: Sources): string {
  const beside = hasOwnFolder ? "the compose file" : "the tenant's file";
  const what = disk
    ? `${key} does not exist beside ${beside}. Put it there`
    : `${key} is not in app.files. Give its content there`;
  return kind === "mount" ? `${what}. If it is a folder for the app's data, list it in app.dataFolders.` : `${what}.`;
}

function checkGiven({ dataFolders = [] }: ComposeApp, keys: string[], references: Reference[], reader: Reader): void {
  for (const key of keys.filter((key) => key !== DOT_ENV && !references.some((each) => isWithin(key, each.key)))) {
    reader.report(pathOfFile(key), "is not used by the compose file. Remove it, or write its path as that file does.");
  }
  for (const key of dataFolders) {
    if (!references.some((each) => each.kind === "mount" && isWithin(key, each.key)))
      reader.report(
        "app.dataFolders",
        `no service mounts ${key}. Remove it, or write its path as the compose file does.`,
      );
    if (keys.includes(key)) reader.report(pathOfFile(key), "is also in app.dataFolders. Keep one.");
  }
}

/** Linux takes a carriage return for part of the interpreter's name, and a shell for part of each command. */
function checkScripts(files: AppFiles, reader: Reader): void {
  for (const [key, file] of Object.entries(files)) {
    const interpreter = /^\ufeff?#!(.*)\r\n/.exec(textOf(file) ?? "")?.[1];
    if (interpreter !== undefined && (isExecutable(file) || /\b(ba|da)?sh\b/.test(interpreter)))
      reader.report(
        "app.compose",
        `${key} is a script with Windows line endings, which Linux cannot run. Save it with LF.`,
      );
  }
}

function checkWhole(files: AppFiles, reader: Reader): void {
  const keys = Object.keys(files);
  const size = Object.values(files).reduce((sum, file) => sum + bytesOf(file).length, 0);
  if (size > MAX_FILES_BYTES || keys.length > MAX_FILES)
    reader.report("app.files", `goes over ${OVER_THE_LIMIT}. Put some in the image.`);
  const folders = new Set(keys.map((key) => posix.dirname(key)));
  for (const key of keys.filter((key) => [...folders].some((folder) => isWithin(folder, key)))) {
    reader.report(pathOfFile(key), "is given as a file, and as a folder of other files. Keep one.");
  }
}
