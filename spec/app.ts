import { isAbsent, isMapping, pathTo, repeats, withoutUndefined } from "../core/data";
import { checkCompose } from "./compose";
import { exactText } from "./fields";
import type { Reader } from "./reader";
import { APP } from "./schema";
import type { AppSpec } from "./types";

/** The variables that hiveforge gives every app, each with what to do instead of setting it. */
const OWN_VARIABLES = new Map([
  ["SITE_URL", "It follows from slug and baseDomain."],
  ["SECRET_KEY", "It is generated."],
  ["SERVER_SECRET", "Set serverSecret instead."],
  ["REGISTRY_HOST", "It follows from slug and baseDomain."],
  ["REGISTRY_USER", "Set registryUser instead."],
  ["REGISTRY_PASS", "Set registryPassword instead."],
  ["LAB_ENABLED", "It is always true."],
  ["TIER", "Set tier instead."],
]);

/** Those that set up the default app's admin and close its set-up page. */
const DEFAULT_APP_VARIABLES = /^PRESET_(ADMIN_(NAME|EMAIL|PASSWORD)|CONFIGS)$/;

/** Linux starts no program that has a variable over 128 KiB, name included. */
const MAX_VALUE_BYTES = 128_000;

const variableValue = exactText.refine(
  (value) => Buffer.byteLength(value) <= MAX_VALUE_BYTES,
  `is over the limit of ${MAX_VALUE_BYTES} bytes for a variable. Put large data in the image or a volume.`,
);

export function readApp(input: unknown, reader: Reader): Partial<AppSpec> {
  const app = reader.section(APP, input, "app");
  if (app.values.compose) checkCompose(app.values.compose, reader);
  if (app.has("image") && app.has("compose")) app.report("image", "cannot be given with compose. Keep one.");
  else if (app.has("image")) app.require("port", "Give the port that the image listens on.");
  else if (app.has("port")) app.report("port", "is the port that image listens on. Set image too, or remove it.");

  const isDefaultApp = !app.has("image") && !app.has("compose");
  const env = readVariables(app.values.env, "app.env", isDefaultApp, reader);
  const secretEnv = readVariables(app.values.secretEnv, "app.secretEnv", isDefaultApp, reader);
  for (const [repeat, first] of repeats([...env, ...secretEnv], ({ name }) => name)) {
    reader.report(repeat.path, `is also set as ${first.path}. Keep one.`);
  }
  return withoutUndefined({ ...app.values, env: recordOf(env), secretEnv: recordOf(secretEnv) });
}

interface Variable {
  path: string;
  name: string;
  value: string;
}

function recordOf(variables: Variable[]): Record<string, string> {
  return Object.fromEntries(variables.map(({ name, value }) => [name, value]));
}

function readVariables(input: unknown, parent: string, isDefaultApp: boolean, reader: Reader): Variable[] {
  if (!isMapping(input)) {
    if (!isAbsent(input)) reader.report(parent, 'must be a mapping. Write each variable as "NAME: value".');
    return [];
  }
  return Object.entries(withoutUndefined(input)).map(([spelling, given]) => {
    const name = spelling.trim();
    const path = pathTo(parent, name);
    const fault = faultOfName(name, isDefaultApp);
    if (fault) reader.report(path, fault);
    // A bare value that starts with "#" is a comment, so dropping an empty one could lose a password in silence.
    if (given === null) reader.report(path, 'has no value. Put the value in quotes, or write "" for an empty one.');
    return { path, name, value: reader.read(variableValue, given ?? "", path) ?? "" };
  });
}

function faultOfName(name: string, isDefaultApp: boolean): string | undefined {
  if (!/^[A-Za-z_]\w{0,254}$/.test(name) || name === "__proto__") {
    return 'is not a variable name. Use letters, digits and "_", and do not start with a digit.';
  }
  if (OWN_VARIABLES.has(name)) return `is set by hiveforge itself. Remove it. ${OWN_VARIABLES.get(name)}`;
  if (isDefaultApp && DEFAULT_APP_VARIABLES.test(name)) {
    return "is set by hiveforge itself for the default app. Remove it; hiveforge credentials prints the admin's login.";
  }
  return undefined;
}
