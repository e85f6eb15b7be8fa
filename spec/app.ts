import { isAbsent, isMapping, pathTo, repeats, withoutUndefined } from "../core/data";
import { readLocalImages, readRegistries } from "./app-images";
import type { AppFiles } from "./compose/app-files";
import { Disk } from "./compose/disk";
import { gatherFiles } from "./compose/gather";
import { readDataFolders, readGivenFiles } from "./compose/given-files";
import { type ComposeApp, hasCompose } from "./compose/variables";
import { exactText, isDocumentPath } from "./fields";
import type { Reader } from "./reader";
import { APP } from "./schema";
import type { AppSpec } from "./types";
import { MAX_VARIABLE_BYTES } from "./variable-limits";

/** The variables that hiveforge gives every app, each with what to do instead of setting it. */
const OWN_VARIABLES = new Map([
  ["SITE_URL", "It follows from slug and baseDomain, or with siteUrlFromDomain from domains."],
  ["SECRET_KEY", "It is generated."],
  ["SERVER_SECRET", "Set serverSecret instead."],
  ["REGISTRY_HOST", "It follows from slug and baseDomain."],
  ["REGISTRY_USER", "Set registryUser instead."],
  ["REGISTRY_PASS", "Set registryPassword instead."],
  ["LAB_ENABLED", "It is always true."],
  ["TIER", "Set tier instead."],
]);

/** Those that set up CTFd's admin and close its set-up page. */
const CTFD_VARIABLES = /^PRESET_(ADMIN_(NAME|EMAIL|PASSWORD)|CONFIGS)$/;

const variableValue = exactText.refine(
  (value) => Buffer.byteLength(value) <= MAX_VARIABLE_BYTES,
  `is over the limit of ${MAX_VARIABLE_BYTES} bytes for a variable. Put large data in the image or a volume.`,
);

export function readApp(input: unknown, reader: Reader): Partial<AppSpec> {
  const app = reader.section(APP, input, "app");
  if (app.has("image") && app.has("compose")) app.report("image", "cannot be given with compose. Keep one.");
  else if (app.has("image")) app.require("port", "Give the port that the image listens on.");
  else if (app.has("port") && !app.has("compose"))
    app.report("port", "is the port that your own app listens on. Set image or compose too, or remove it.");
  for (const key of ["service", "files", "dataFolders"] as const) {
    if (app.has(key) && !app.has("compose"))
      app.report(key, "belongs to a compose file. Set compose too, or remove it.");
  }

  const isCtfd = app.values.ctfd === true || (!app.has("image") && !app.has("compose"));
  const env = readVariables(app.values.env, "app.env", isCtfd, reader);
  const secretEnv = readVariables(app.values.secretEnv, "app.secretEnv", isCtfd, reader);
  for (const [repeat, first] of repeats([...env, ...secretEnv], ({ name }) => name)) {
    reader.report(repeat.path, `is also set as ${first.path}. Keep one.`);
  }
  const dataFolders = readDataFolders(app.values.dataFolders, reader);
  const registries = readRegistries(app.values.registries, reader);
  const localImages = readLocalImages(app.values.localImages, reader);
  const variables = { env: recordOf(env), secretEnv: recordOf(secretEnv) };
  const read = { ...app.values, ...variables, files: undefined, dataFolders, registries, localImages };
  const written = isMapping(input) ? input.compose : undefined;
  const files = hasCompose(read) ? readFiles(read, written, app.values.files, reader) : undefined;
  return withoutUndefined({ ...read, files });
}

/** @param written The key `compose` as it was given. */
function readFiles(app: ComposeApp, written: unknown, input: unknown, reader: Reader): AppFiles | undefined {
  const given = readGivenFiles(input, reader);
  const file = isDocumentPath(written) ? written : undefined;
  // What a stored spec does not hold did not travel, and the folder that it came from is not known.
  if (reader.isAccepted && file === undefined) return given && Object.fromEntries(given);
  const near = file !== undefined || !given ? reader.surroundings("app.compose", file) : undefined;
  const disk = near && new Disk(near.folder, near.check);
  return gatherFiles(app, { given, disk, hasOwnFolder: file !== undefined }, reader);
}

interface Variable {
  path: string;
  name: string;
  value: string;
}

function recordOf(variables: Variable[]): Record<string, string> {
  return Object.fromEntries(variables.map(({ name, value }) => [name, value]));
}

function readVariables(input: unknown, parent: string, isCtfd: boolean, reader: Reader): Variable[] {
  if (!isMapping(input)) {
    if (!isAbsent(input)) reader.report(parent, 'must be a mapping. Write each variable as "NAME: value".');
    return [];
  }
  return Object.entries(withoutUndefined(input)).map(([spelling, given]) => {
    const name = spelling.trim();
    const path = pathTo(parent, name);
    const fault = faultOfName(name, isCtfd);
    if (fault) reader.report(path, fault);
    // A bare value that starts with "#" is a comment, so dropping an empty one could lose a password in silence.
    if (given === null) reader.report(path, 'has no value. Put the value in quotes, or write "" for an empty one.');
    if (
      !reader.isAccepted &&
      parent === "app.secretEnv" &&
      typeof given === "string" &&
      /^\$\{[A-Z_][A-Z\d_]*\}$/.test(given)
    )
      reader.report(path, "would be that very text, as a spec has no variables. To read one, write { fromEnv: NAME }.");
    return { path, name, value: reader.read(variableValue, given ?? "", path) ?? "" };
  });
}

function faultOfName(name: string, isCtfd: boolean): string | undefined {
  if (!/^[A-Za-z_]\w{0,254}$/.test(name) || name === "__proto__") {
    return 'is not a variable name. Use letters, digits and "_", and do not start with a digit.';
  }
  if (OWN_VARIABLES.has(name)) return `is set by hiveforge itself. Remove it. ${OWN_VARIABLES.get(name)}`;
  if (isCtfd && CTFD_VARIABLES.test(name)) {
    return "is set by hiveforge itself for CTFd. Remove it; hiveforge credentials prints the admin's login.";
  }
  return undefined;
}
