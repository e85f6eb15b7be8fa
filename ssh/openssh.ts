/** Settings for OpenSSH's own client, on its command line or in a file. */
import { InputError } from "../core/errors";
import { quote } from "../host/quote";
import type { Jump } from "./client";

/** A name may come more than once. */
export type Settings = [name: string, value: string][];

/** ssh splits a setting at spaces, and expands `%` in it. It has no way to escape `${` or a line break. */
export function pathSetting(path: string): string {
  if (/\p{Cc}|\$\{/u.test(path)) {
    throw InputError.at(
      JSON.stringify(path),
      'holds "${" or a control character, which ssh cannot read. Use another path.',
    );
  }
  return `"${path.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
}

/** ssh then takes from the agent only the keys that these files are the halves of, and offers those first. */
export function onlyKeys(files: readonly string[]): Settings {
  return [["IdentitiesOnly", "yes"], ...files.map((file): Settings[0] => ["IdentityFile", pathSetting(file)])];
}

/** Trusts the key that the file has under the alias, whatever the address and the port, and no other. */
export function pinnedIn(knownHosts: string | undefined, alias: string): Settings {
  return [
    ["UserKnownHostsFile", knownHosts === undefined ? "none" : pathSetting(knownHosts)],
    ["GlobalKnownHostsFile", "none"],
    ["HostKeyAlias", alias],
    ["StrictHostKeyChecking", "yes"],
    ["UpdateHostKeys", "no"],
  ];
}

export function asArguments(settings: Settings): string[] {
  return settings.flatMap(([name, value]) => ["-o", `${name}=${value}`]);
}

/** Unlike ProxyJump, it hands settings to the jump host's own ssh. */
export function proxyCommand({ host, port, user }: Jump, settings: Settings): Settings[0] {
  const words = ["ssh", "-F", "none", ...asArguments(settings), "-p", `${port}`, "-l", user];
  const command = words.map(quote).join(" ").replaceAll("%", "%%");
  return ["ProxyCommand", `${command} -W '[%h]:%p' -- ${quote(host)}`];
}
