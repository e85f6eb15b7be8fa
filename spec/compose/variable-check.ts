/** Finds the variables that Compose would leave empty, and the lines of env files that it could not read. */
import type { Mapping } from "../../core/data";
import { DOT_ENV } from "./app-files";
import { hasProfile } from "./consistency";
import { bounded, expand } from "./interpolation";
import { envFilesOf, isRelative } from "./mounts";
import { entriesOf, mapScalars, type Place, type Report } from "./places";
import { envFilesIn } from "./service-variables";
import { type ComposeApp, namesUsedBy, type ProjectVariables } from "./variables";

const SET_IT = "Set it in app.env, app.secretEnv or .env";

function whyUnset(name: string, { all }: ProjectVariables): string {
  const shown = name.slice(0, 64);
  if (all(name) !== undefined || /^(HOME|PATH)$/.test(name))
    return `uses the variable ${shown}, whose name would configure Compose itself. Give it another name, or write the value out.`;
  if (/^REGISTRY_(HOST|USER|PASS)$/.test(name))
    return `uses the variable ${name}, and this tenant has no registry. Add one, or remove this.`;
  return `uses the variable ${shown}, which has no value. ${SET_IT}, or write \${${shown}:-} if it may be empty. For a "$" of the value's own, write "$$".`;
}

export function checkVariables(compose: Mapping, variables: ProjectVariables, report: Report): void {
  const { all, forCompose, given, dotEnv } = variables;
  const lookup = bounded(forCompose);
  // An anchor repeats a variable in many places, and one setting mends them all.
  const said = new Set<string>();
  const once = (name: string, place: Place, message: string): void => {
    if (!said.has(name)) report(place, message);
    said.add(name);
  };
  mapScalars(compose, (value, place) => {
    if (typeof value !== "string") return;
    const keptOut: string[] = [];
    const { unset, required, isMalformed } = expand(value, (name) => {
      if (forCompose(name) === undefined && all(name) !== undefined) keptOut.push(name);
      return lookup(name);
    });
    if (isMalformed)
      report(
        place,
        'has a "${" that is no variable. Write ${NAME} or ${NAME:-default}, or "$$" for a "$" of the value\'s own.',
      );
    // An extension is only a source of anchors, and each use of one is checked where it stands.
    const isUsed = !place.some((step, depth) => (depth === 0 || depth === 2) && `${step}`.startsWith("x-"));
    if (dotEnv.fault) return;
    for (const name of isUsed ? [...keptOut, ...unset] : []) once(name, place, whyUnset(name, variables));
    for (const name of required) once(name, place, `needs a value for the variable ${name.slice(0, 64)}. ${SET_IT}.`);
  });

  const faults = [...namesUsedBy(compose)].map((name) => given(name) === undefined && dotEnv.entries.get(name)?.fault);
  for (const fault of new Set([dotEnv.fault, ...faults])) if (fault) report([], `${DOT_ENV}: ${fault}`);
  for (const kind of ["secrets", "configs"]) {
    for (const [name, { environment }] of entriesOf(compose, kind)) {
      if (typeof environment === "string" && /^\w+$/.test(environment) && forCompose(environment) === undefined)
        report([kind, name, "environment"], `names a variable that has no value. ${SET_IT}.`);
    }
  }
  if (all("COMPOSE_PROFILES") && entriesOf(compose, "services").some(([, service]) => hasProfile(service))) {
    report(
      [],
      "COMPOSE_PROFILES is set, and the server starts no service that has profiles. Remove it, and the profiles of those that should run.",
    );
  }
}

/** The override file holds a value once for each service that gets it. */
const MAX_ENV_FILE_LENGTH = 4 * 1024 * 1024;

export function checkEnvFiles(app: ComposeApp, resolved: Mapping, { all }: ProjectVariables, report: Report): void {
  for (const { place, path } of entriesOf(resolved, "services").flatMap((entry) => envFilesOf(...entry))) {
    if (!isRelative(path)) report(place, "must be a path from the compose file's folder, such as ./app.env.");
  }
  const said = new Set<string>();
  let length = 0;
  for (const { place, key, entries, fault } of envFilesIn(app, resolved, all)) {
    for (const [name, { value }] of entries) length += name.length + value.length;
    if (length > MAX_ENV_FILE_LENGTH)
      return report(place, "brings the services' env files to more than 4 MB in all. Mount large values as files.");
    if (said.has(key)) continue;
    said.add(key);
    for (const each of new Set([...[...entries.values()].map((entry) => entry.fault), fault]))
      if (each) report(place, `${key}: ${each}`);
  }
}
