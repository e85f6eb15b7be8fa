import { parseDocument } from "yaml";
import * as names from "../../components/resource-names";
import { Secret } from "../../core/secret";
import { appCompose, ownVariables, standardVariables } from "../../host/app/definition";
import { fileVariables } from "../../host/app/env-files";
import { OVERRIDE_PATH, variablesByService } from "../../host/app/environment";
import { planOf } from "../../host/keyring";
import { splitManifestEntry } from "../../host/render";
import { runs } from "../../spec/roles";
import type { TenantSpec } from "../../spec/types";
import type { TenantState } from "../stack/state";

type Override = { services: Record<string, { environment: Record<string, string> }> };

/** What each service got in the last run. The stack has the override file, with its secrets masked, in a trigger. */
function lastOverride(state: TenantState, label: string): Override | undefined {
  const command = state.find(names.COMMAND_TYPE, names.phaseName(`${state.name}`, label, "services"));
  const [, manifest] = (command?.inputs?.triggers ?? []) as [unknown?, Record<string, string>?];
  const entry = manifest?.[`file ${OVERRIDE_PATH}`];
  if (entry === undefined) return undefined;
  // The step's command comes before the file, and digests after it.
  const [, ...lines] = splitManifestEntry(entry).text.split("\n");
  const document = parseDocument(lines.filter((line) => !line.startsWith("hmac-sha256 ")).join("\n"));
  // A secret that looks like the file's own syntax was masked there too.
  return document.errors.length > 0 ? undefined : (document.toJS({ maxAliasCount: -1 }) as Override);
}

/** A warning for each service of the app that stops getting a secret which the tenant still has. */
export function withdrawnSecrets(spec: TenantSpec, state: TenantState): string[] {
  const keyring = state.keyringFor(spec);
  if (!keyring) return [];
  const warnings = spec.servers
    .filter(({ role }) => runs(role, "app"))
    .flatMap((server) => {
      const before = lastOverride(state, server.label)?.services ?? {};
      const [standard, own] = [standardVariables(planOf(spec, server, keyring, [])), ownVariables(spec.app)];
      const all = { ...standard, ...own };
      return variablesByService(appCompose(spec.app), standard, own, fileVariables(spec.app, standard)).flatMap(
        ([service, now]) => {
          const lost = Object.keys(before[service]?.environment ?? {}).filter(
            (name) => all[name] instanceof Secret && !Object.hasOwn(now, name),
          );
          if (lost.length === 0) return [];
          return (
            `The app's service ${service} loses ${lost.join(", ")}, and gets a new container. If it needs one, list the ` +
            `name without a value in its \`environment\`. If players can break into it, change what it has held.`
          );
        },
      );
    });
  return [...new Set(warnings)];
}
