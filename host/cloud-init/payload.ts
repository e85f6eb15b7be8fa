import { gzipSync } from "node:zlib";
import { firewallRules } from "../firewall";
import { shellText } from "../shell";
import { type BaselineInputs, baselineOf, type WrittenFile } from "./baseline";
import { type CloudConfig, merge } from "./merge";

export const FIRST_BOOT = "/var/lib/forge/first-boot";

/** Our own part of the user-data, but for its last command, which writes the marker. */
export function ownPayload(inputs: BaselineInputs): CloudConfig {
  const { config, packages } = baselineOf(inputs);
  const script = `#!/bin/bash\n${shellText("extra-packages")}${shellText("installed/first-boot")}`;
  const extras = packages.filter((name) => name === "docker.io" || name === "wireguard-tools").join(" ");
  const rules = [`${inputs.spec.sshPort}/tcp`, ...firewallRules(inputs.server)];
  return merge(config, {
    write_files: [{ path: FIRST_BOOT, permissions: "0755", content: script }],
    // cloud-init joins these into one script, which by itself would carry on past a failure.
    runcmd: ["set -e", [FIRST_BOOT, "harden", extras, ...rules]],
  });
}

/** The same payload in about 700 bytes less, at the price of a script that cannot be read in the user-data. */
export function withPackedScript(config: CloudConfig): CloudConfig {
  const pack = (file: WrittenFile): object =>
    file.path === FIRST_BOOT
      ? { ...file, encoding: "gz+b64", content: gzipSync(file.content).toString("base64") }
      : file;
  return { ...config, write_files: (config.write_files as WrittenFile[]).map(pack) };
}

/** The user's overlay, with each of its commands made to end the script if it fails. */
export function strictOverlay(overlay: CloudConfig): CloudConfig {
  const strict = { ...overlay };
  // `set -e` passes over a failure on the left of `&&`.
  const checked = (command: unknown): unknown[] => (typeof command === "string" ? [command, "test $? = 0"] : [command]);
  if (Array.isArray(overlay.runcmd)) strict.runcmd = overlay.runcmd.flatMap(checked);
  if (Array.isArray(overlay.bootcmd)) strict.bootcmd = ["set -e", ...overlay.bootcmd.flatMap(checked)];
  return strict;
}
