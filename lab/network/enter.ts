import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { LabPaths } from "../paths";
import { Cgroup } from "../system/cgroup";
import { SYSTEM_PATH } from "../system/path";
import type { Namespace } from "../types";
import { RESOLVER } from "./addresses";
import { pathOf } from "./namespaces";

export const RESOLV_CONF = `nameserver ${RESOLVER}\n`;

// The host's own nsswitch.conf may send names to a daemon that lives outside the lab.
const NSSWITCH_CONF = "passwd: files systemd\ngroup: files systemd\nhosts: files dns\n";

// A dead lab's process id can come to belong to a process on the host's network.
const CHECK = `
[ "$(PATH=${SYSTEM_PATH} readlink "$1")" = "$2" ] || { echo "The lab is no longer running." >&2; exit 1; }
shift 2
exec "$@"`;

const USE_RESOLVER = `
(
  PATH=${SYSTEM_PATH}
  mount -n --bind "$1/resolv.conf" /etc/resolv.conf || exit
  [ ! -e /etc/nsswitch.conf ] || mount -n --bind "$1/nsswitch.conf" /etc/nsswitch.conf
) || exit
shift
exec "$@"`;

/** Commands are counted among the lab's processes, so that none keeps a namespace alive once it is down. */
function commandsOf(paths: LabPaths): Cgroup {
  return Cgroup.named(paths.cgroup).child("commands");
}

export function prepareForCommands(paths: LabPaths): void {
  commandsOf(paths).create();
  writeFileSync(join(paths.run, "resolv.conf"), RESOLV_CONF);
  writeFileSync(join(paths.run, "nsswitch.conf"), NSSWITCH_CONF);
}

export function enter(paths: LabPaths, namespace: Namespace, argv: readonly string[]): string[] {
  const inside = [
    ...["/usr/bin/nsenter", `--net=${pathOf(namespace)}`, "/usr/bin/unshare", "--mount"],
    ...["/bin/sh", "-c", USE_RESOLVER, "lab", paths.run, ...argv],
  ];
  return ["/bin/sh", "-c", CHECK, "lab", pathOf(namespace), namespace.name, ...commandsOf(paths).wrap(inside)];
}
