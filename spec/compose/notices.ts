import { runs } from "../roles";
import type { TenantSpec } from "../types";
import { closedPorts } from "./host-ports";
import { referencesOf } from "./mounts";
import { externalsOf } from "./objections";
import { pathOf } from "./places";
import { serverKeyOf, travelling } from "./server-form";
import { v1Problems } from "./v1";
import { hasCompose, namesUsedBy, resolve, standardLookup, variablesOf } from "./variables";
import { webOf } from "./web";

/** What an operator should know about a compose file that is otherwise fine. */
export function composeNotices({ app, servers }: TenantSpec): string[] {
  if (!hasCompose(app)) return [];
  const resolved = resolve(app);
  const hosts = servers.filter(({ role }) => runs(role, "app"));
  const references = referencesOf(resolved);
  const travels = travelling(app, references);
  const { entries } = variablesOf(app).dotEnv;
  const standard = standardLookup(servers.some(({ role }) => runs(role, "registry")));
  const unknown = hosts.find((server) => server.ssh || !/debian/.test(server.image));
  const [onV1] = unknown ? v1Problems(app) : [];
  return [
    ...(onV1
      ? [
          `If the server ${unknown?.label} runs Debian 12, its Compose v1 will refuse or misread ${onV1.path}, which ${onV1.message}`,
        ]
      : []),
    ...closedPorts(resolved, webOf(app, resolved), hosts),
    ...references
      .filter(({ key, isWritable }) => isWritable && serverKeyOf(key, travels).startsWith("../"))
      .map(
        ({ place, key }) =>
          `${pathOf(place)}: backups leave ${key} out, as it is outside the compose file's folder. Use a named volume, or a path that starts with "./".`,
      ),
    ...externalsOf(resolved).map(
      (place) => `${pathOf(place)}: is external, so Compose does not make it. It must exist on the server.`,
    ),
    ...[...namesUsedBy(app.compose)]
      .filter((name) => entries.has(name) && standard(name) !== undefined)
      .map(
        (name) =>
          `The compose file gets hiveforge's ${name}, and not that of .env. To use your own, give it another name.`,
      ),
  ];
}
