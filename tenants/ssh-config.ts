import { InputError, unlessThrows } from "../core/errors";
import { readText } from "../core/text";
import { holdsPrivateKey, isAmong, onePublicKeyIn, publicHalfOf } from "../spec/ssh-keys";
import { OPS_USER } from "../ssh/logins";
import { type Settings, onlyKeys, pinnedIn } from "../ssh/openssh";
import { chooseServer, notBuilt } from "./logins";
import { type OnboardedServer, identityFiles, onboardedServers, publicKeyFileName } from "./operator-logins";
import { Operation } from "./shared/audited-operation";
import { withSession } from "./shared/session";
import type { CommonOptions } from "./types";

export interface SshConfigOptions extends CommonOptions {
  /** The label of the one server to list. @default all of them */
  server?: string;
  /** The key to log in to the servers with: its file, or its `.pub` file if it is in the agent. @default those of `authorizedKey` */
  identityFile?: string;
  /** For a block that another machine will use. Nothing is then looked for or written on this one. @default false */
  isForElsewhere?: boolean;
}

export interface SshConfig {
  /** For `~/.ssh/config`. Each server is the host `LABEL.SLUG`. */
  config: string;
  /** Public keys by the paths that `config` has for them, which are yet to be written. Empty unless `isForElsewhere`. */
  files: Record<string, string>;
}

function blockOf(
  alias: string,
  to: { host: string; port: number; user: string; hostKey: string },
  more: Settings,
): string {
  const settings: Settings = [
    ["HostName", to.host],
    ["Port", `${to.port}`],
    ["User", to.user],
    ...more,
    ...pinnedIn(undefined, alias),
    // So that the block needs no file of host keys beside it.
    ["KnownHostsCommand", `/usr/bin/env echo ${alias} ${to.hostKey}`],
    ["HostKeyAlgorithms", "ssh-ed25519"],
    ["PreferredAuthentications", "publickey"],
  ];
  return `Host ${alias}\n${settings.map(([name, value]) => `  ${name} ${value}\n`).join("")}`;
}

/** A block with any other key would get its user banned. */
function requireAuthorized(identityFile: string, authorized: readonly string[]): void {
  const text = readText(identityFile);
  const key = unlessThrows(() => publicHalfOf(text));
  // A key in PEM hides its public half behind its passphrase.
  if (key ? isAmong(key, authorized) : holdsPrivateKey(text)) return;
  const finding = key
    ? `is not in the tenant's authorizedKey. Add it there and run \`up\``
    : "holds no SSH key. Give your key's file";
  throw InputError.at(identityFile, `${finding}, or leave this out to get the keys that do log in.`);
}

/** @param filesOf The identity files for a jump host's key, and with none for the servers. */
export function sshConfigOf(
  slug: string,
  servers: readonly OnboardedServer[],
  filesOf: (jumpKey?: string) => string[],
): string {
  const keys = onlyKeys(filesOf());
  const blocks = servers.flatMap(({ label, jump, ...server }) => {
    const [alias, to] = [`${label}.${slug}`, { ...server, user: OPS_USER }];
    if (!jump) return [blockOf(alias, to, keys)];
    return [
      blockOf(alias, to, [["ProxyJump", `jump.${alias}`], ...keys]),
      blockOf(`jump.${alias}`, jump, onlyKeys(filesOf(jump.agentKey))),
    ];
  });
  return blocks.join("\n");
}

/** Settings for the operator's own `ssh`, which offer only the right keys and pin the host keys. They hold no secret. */
export function tenantSshConfig(slug: string, options: SshConfigOptions = {}): Promise<SshConfig> {
  const { server, identityFile, isForElsewhere } = options;
  return withSession({ ...options, slug }, async (session) => {
    const operation = await Operation.open("ssh-config", session, slug);
    const { spec, state } = operation;
    const label = server === undefined ? undefined : chooseServer(spec, server).label;
    const servers = onboardedServers(spec, state).filter((each) => each.label === (label ?? each.label));
    if (servers.length === 0) throw notBuilt(slug);
    if (identityFile !== undefined && !isForElsewhere) requireAuthorized(identityFile, spec.authorizedKey);

    const files: SshConfig["files"] = {};
    const toBeWritten = (key: string): string => {
      const path = `~/.ssh/hiveforge/${publicKeyFileName(key)}`;
      files[path] = `${key}\n`;
      return path;
    };
    const config = sshConfigOf(slug, servers, (jumpKey) => {
      if (!jumpKey && identityFile !== undefined) return [identityFile];
      const keys = jumpKey ? [jumpKey] : spec.authorizedKey;
      return isForElsewhere ? keys.map(onePublicKeyIn).map(toBeWritten) : identityFiles(keys, session.env);
    });
    await operation.record({ servers: servers.map((each) => each.label) });
    return { config, files };
  });
}
