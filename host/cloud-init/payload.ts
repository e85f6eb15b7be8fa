import { gzipSync } from "node:zlib";
import { isSpareName } from "../../spec/spare";
import { DOCKER_IPV6, DOCKER_SETTINGS_PATH, forwardsIpv6 } from "../docker";
import { firewallRules } from "../firewall";
import { shellText } from "../shell";
import { type BaselineInputs, baselineOf, type WrittenFile } from "./baseline";
import { isBaseUser } from "./lint";
import { type CloudConfig, merge } from "./merge";
import { readOverlay } from "./read";
import { baseTemplate } from "./templates";

export const FIRST_BOOT = "/var/lib/forge/first-boot";

/** Our own part of the user-data, but for its last command, which writes the marker. */
export function ownPayload(inputs: BaselineInputs): CloudConfig {
  const { config, packages } = baselineOf(inputs);
  const script = `#!/bin/bash\n${shellText("extra-packages")}${shellText("installed/first-boot")}`;
  const extras = packages.filter((name) => name === "docker.io" || name === "wireguard-tools").join(" ");
  const rules = [`${inputs.spec.sshPort}/tcp`, ...firewallRules(inputs.server)];
  // This spares hardening a restart of Docker. It is no file of the baseline, since others may add settings to it.
  const docker = forwardsIpv6(inputs.server)
    ? [{ path: DOCKER_SETTINGS_PATH, content: JSON.stringify(DOCKER_IPV6) }]
    : [];
  return merge(isSpareName(inputs.spec.slug) ? withHostsWrittenOnce(config) : config, {
    write_files: [...docker, { path: FIRST_BOOT, permissions: "0755", content: script }],
    // cloud-init joins these into one script, which by itself would carry on past a failure.
    runcmd: ["set -e", [FIRST_BOOT, "harden", extras, ...rules]],
  });
}

/** cloud-init would put a spare's name back into /etc/hosts at every boot, also once the server is a tenant's. */
function withHostsWrittenOnce(config: CloudConfig): CloudConfig {
  const line = { path: "/etc/hosts", append: true, content: `127.0.1.1\t${config.hostname} ${config.hostname}\n` };
  return merge({ ...config, manage_etc_hosts: false }, { write_files: [line] });
}

/** The same payload, ever smaller and less readable: as it is, with its scripts compressed, and with every file so. */
export function packingsOf(config: CloudConfig): CloudConfig[] {
  const files = config.write_files as WrittenFile[];
  const scriptsPacked = files.map((file) => (file.permissions === "0755" ? packed(file) : file));
  return [files, scriptsPacked, files.map(packed)].map((written) => ({ ...config, write_files: written }));
}

function packed(file: WrittenFile): object {
  const compressed = { ...file, encoding: "gz+b64", content: gzipSync(file.content).toString("base64") };
  return JSON.stringify(compressed).length < JSON.stringify(file).length ? compressed : file;
}

/** The user's overlay as it is merged: without what the base has, and with each command made to end the script if it fails. */
export function strictOverlay(given: CloudConfig): CloudConfig {
  const { overlay = {} } = readOverlay(given);
  const strict: CloudConfig = { ...overlay };
  if (overlay.users) strict.users = overlay.users.filter((user) => !isBaseUser(user));
  const { conf } = baseTemplate().apt as { conf: string };
  if (overlay.apt?.conf) strict.apt = { ...overlay.apt, conf: `${conf}${overlay.apt.conf}` };
  // `set -e` passes over a failure on the left of `&&`.
  const checked = (command: unknown): unknown[] => (typeof command === "string" ? [command, "test $? = 0"] : [command]);
  if (overlay.runcmd) strict.runcmd = overlay.runcmd.flatMap(checked);
  if (overlay.bootcmd) strict.bootcmd = ["set -e", ...overlay.bootcmd.flatMap(checked)];
  return strict;
}
