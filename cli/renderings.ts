import { GENERATED } from "../components/resource-names";
import { mapValues } from "../core/data";
import { InputError } from "../core/errors";
import { MASK, Secret } from "../core/secret";
import { renderCaddyfile } from "../host/caddyfile";
import { renderCloudInit } from "../host/cloud-init";
import { type PhaseName, phasesOf, planPhase } from "../host/phases";
import { renderScript } from "../host/render";
import { maskSpec } from "../spec/mask";
import { servesHttps } from "../spec/roles";
import type { ServerSpec, TenantSpec } from "../spec/types";

interface Selection {
  server?: string;
  phase?: PhaseName;
  out?: string;
}

export interface Rendering {
  text: string;
  warnings?: string[];
  /** Set if the renderer has written the file itself. */
  renderPath?: string;
}

export const RENDERERS = {
  "cloud-init": (spec, { server, out }) =>
    renderCloudInit({ spec, server: onlyOne(selected(spec, server)) }, { outPath: out }),
  caddyfile: (spec, { server }) => {
    const withCaddy = selected(spec, server).filter(({ role }) => servesHttps(role));
    if (withCaddy.length === 0) throw InputError.at(server ?? spec.slug, "runs only a VPN, and so has no Caddyfile.");
    return { text: renderCaddyfile(spec, onlyOne(withCaddy)) };
  },
  phases: (spec, selection) => ({ text: phaseScripts(maskSpec(spec), selection) }),
} satisfies Record<string, (spec: TenantSpec, selection: Selection) => Rendering>;

const SEVERAL_SCRIPTS = `#!/bin/bash
# The scripts below define the same functions and variables, which ShellCheck takes for one script's.
# shellcheck disable=SC2030,SC2031,SC2317,SC2329
`;

const labelsOf = (servers: readonly ServerSpec[]): string => servers.map(({ label }) => label).join(", ");

function selected({ servers }: TenantSpec, label: string | undefined): ServerSpec[] {
  const found = servers.filter((server) => label === undefined || server.label === label);
  if (found.length === 0) throw InputError.at("--server", `there is no "${label}". Use one of: ${labelsOf(servers)}.`);
  return found;
}

function onlyOne(servers: readonly ServerSpec[]): ServerSpec {
  const [server, another] = servers;
  if (!server || another) throw InputError.at("--server", `is needed here. Use one of: ${labelsOf(servers)}.`);
  return server;
}

function phaseScripts(spec: TenantSpec, selection: Selection): string {
  // A script only refers to its secrets, which travel beside it.
  const secrets = mapValues(GENERATED, () => new Secret(MASK));
  const scripts = selected(spec, selection.server).flatMap((server) =>
    phasesOf(server)
      .filter((name) => name === (selection.phase ?? name))
      .map((name) => ({
        label: server.label,
        text: renderScript(planPhase(name, { spec, server, secrets, siblings: [] }), "apply"),
      })),
  );
  const [first, second] = scripts;
  if (!first) throw InputError.at("--phase", `${selection.server ?? spec.slug} has no ${selection.phase} phase.`);
  if (!second) return first.text;
  // Each keeps a shell of its own, as it has on a server.
  const parts = scripts.map(({ label, text }) => `\n# server: ${label}\n(\n${text.replace(/^#!.*\n/, "")}) || exit\n`);
  return SEVERAL_SCRIPTS + parts.join("");
}
