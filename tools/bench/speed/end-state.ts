import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Lab } from "../../../lab";

/** From the name of a package, file, service or setting to its state. A file's first line is its mode and owner. */
export type EndState = Record<string, string>;

/** What is no part of the result. */
const LEFT_OUT = [
  // hiveforge's notes to itself, which the peers are spared.
  /^file \/etc\/forge\/(onboarded|overlay)$/,
  /^file \/etc\/cloud\/cloud\.cfg\.d\/99-forge-hostname\.cfg$/,
  // Its program for releases, which a first start does not need.
  /^(file \/usr\/local\/lib\/forge\/release(\/.*)?|file .*\/forge-release-recover\.service|(service|unit) forge-release-recover\.service)$/,
  // What a baked image knows of itself.
  /^file (\/usr\/local\/lib\/forge(\/baked(-apt)?)?|\/etc\/cloud\/cloud\.cfg\.d\/99-forge-baked\.cfg)$/,
  // The accounts as they were before the last one was made.
  /^file \/etc\/(passwd|group|g?shadow|sub[ug]id)-$/,
  // They come and go with a login.
  /^service (user@\d+|systemd-(hostnamed|timedated))\.service$/,
];

/** Files that no two servers share, of which only the mode and the owner count. */
const UNIQUE = /^file (\/etc\/(machine-id|docker\/key\.json|shadow|ssh\/ssh_host_\w+(\.pub)?|wireguard\/wg0\.key))$/;

/** cloud-init writes keys in any order, and a baked image has its services' accounts before it has `ops`. */
const UNORDERED = /^file (\/etc\/(passwd|group|gshadow)|.*\/authorized_keys)$/;

/** What is made anew for each tenant. The first group of each stays. */
const GENERATED = [
  /((?:SECRET_KEY|SERVER_SECRET|REGISTRY_PASS|PRESET_ADMIN_PASSWORD)"?(?:=|: )"?)\w+/g,
  /(PrivateKey = )\S+/g,
  /(:\$2y\$\d+\$)\S+/g,
  /(ssh-ed25519 )\S+(?= hiveforge )/g,
  /(\thf-SLUG-[\w-]+-)[0-9a-f]+(?=\s)/g,
  /^(# Created by cloud-init \S+ \S+ on ).*/gm,
];

/** A line for each address and name, since a spare has the same names on other lines. */
function namesIn(hosts: string): string {
  const [mode, ...lines] = hosts.split("\n");
  const pairs = lines.flatMap((line) => {
    const [address, ...names] = line.trim().split(/\s+/);
    return names.map((name) => `${address}\t${name}\n`);
  });
  return `${mode}\n${[...new Set(pairs)].sort().join("")}`;
}

/** Takes out of a state what has to differ from one tenant to the next. */
export function comparable(state: EndState, slug: string): EndState {
  const general = (text: string): string =>
    GENERATED.reduce((rest, pattern) => rest.replace(pattern, "$1GENERATED"), text.replaceAll(slug, "SLUG"));
  const valueOf = (name: string, value: string): string => {
    if (UNIQUE.test(name)) return value.replace(/\n.*/s, "");
    if (name === "file /etc/hosts") return general(namesIn(value));
    return UNORDERED.test(name) ? general(value).split("\n").sort().join("\n") : general(value);
  };
  return Object.fromEntries(
    Object.entries(state)
      .filter(([name]) => !LEFT_OUT.some((pattern) => pattern.test(name)))
      .map(([name, value]) => [general(name), valueOf(name, value)]),
  );
}

/** One line for each thing in which `state` is not as `reference`. */
export function differences(reference: EndState, state: EndState): string[] {
  return [...new Set([...Object.keys(reference), ...Object.keys(state)])].sort().flatMap((name) => {
    const [wanted, found] = [reference[name]?.split("\n"), state[name]?.split("\n")];
    if (!found) return [`${name} is missing`];
    if (!wanted) return [`${name} is extra`];
    const at = (wanted.length > found.length ? wanted : found).findIndex((_, line) => wanted[line] !== found[line]);
    const show = (line: string | undefined): string =>
      line === undefined ? "nothing" : JSON.stringify(line.slice(0, 200));
    return at === -1 ? [] : [`${name} has ${show(found[at])} in place of ${show(wanted[at])}`];
  });
}

export function runsApp(state: EndState, image: string): boolean {
  return state["container forge-app-app-1"]?.startsWith(`${image} running `) ?? false;
}

/** Read on the guest's console, so that it rests on no contestant's word. */
export async function endStateOf(lab: Lab, address: string, slug: string): Promise<EndState> {
  const input = readFileSync(join(__dirname, "end-state.py"), "utf8");
  const { code, stdout, stderr } = await lab.guestExec(address, ["python3", "-"], { input });
  if (code !== 0) throw new Error(`The state of ${slug}'s server cannot be read:\n${stderr}`);
  return comparable(JSON.parse(stdout) as EndState, slug);
}
