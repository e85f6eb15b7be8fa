/* What a move reads from its tenant's stack, and writes into it. */
import { CLOUDS, cloudsOf, createdServers } from "../../clouds";
import {
  COMMAND_TYPE,
  PASSWORD_TYPE,
  RECORD_TYPE,
  dynamicType,
  phaseName,
  serverName,
} from "../../components/resource-names";
import { type StoredResource, nameOf } from "../../engine/checkpoint";
import type { CheckpointEditor } from "../../engine/checkpoint-editor";
import { PHASES } from "../../host/phases";
import { type StoredMove, newLabel, oldLabel, withPlacements } from "../../spec/move";
import { placementOf } from "../../spec/placement";
import type { CloudName, TenantSpec } from "../../spec/types";
import { setHealthy } from "../stack/edits";
import type { TenantState } from "../stack/state";

const urnOf = ({ urn }: { urn: string }): string => urn;
const acceptedSpecOf = (state: TenantState): string => `${state.find(dynamicType("Charter"), `${state.name}`)?.urn}`;

/** The resources that are named after a server. */
function resourcesOf(state: TenantState, label: string): StoredResource[] {
  const [tenant, name] = [`${state.name}`, serverName(`${state.name}`, label)];
  const inCloud = state.tracked.filter(
    ({ kind, server }) => server === label && ["instance", "firewall"].includes(kind),
  );
  return [
    ...state.resources.filter(({ urn }) => inCloud.some((each) => each.urn === urn)),
    state.find(dynamicType("SshPorts"), name),
    state.find(PASSWORD_TYPE, `${name}-root`),
    ...PHASES.flatMap((phase) =>
      [COMMAND_TYPE, dynamicType("AuditEntry")].map((type) => state.find(type, phaseName(tenant, label, phase))),
    ),
  ].filter((resource) => resource !== undefined);
}

/** The URNs of these servers' resources, and of what servers share in a cloud that the stack's spec does not use. */
export function urnsToDelete(state: TenantState, labels: readonly string[]): string[] {
  const used = cloudsOf(state.spec as TenantSpec);
  const keys = state.tracked.filter(({ kind, cloud }) => kind === "key" && !used.includes(cloud as CloudName));
  return [...labels.flatMap((label) => resourcesOf(state, label)), ...keys].map(urnOf);
}

export function setMove(editor: CheckpointEditor, state: TenantState, move: StoredMove | undefined): void {
  editor.setProperty(acceptedSpecOf(state), "move", move);
}

function storeAddresses(editor: CheckpointEditor, state: TenantState, label: string): void {
  const [from, to] = [state.instance(label), state.instance(newLabel(label))];
  if (!from || !to) throw new Error(`The stack lacks one of the two servers of ${label}.`);
  for (const { urn, inputs } of state.ofType(RECORD_TYPE)) {
    const family = (["ipv4", "ipv6"] as const).find((each) => from[each] === inputs?.content);
    if (family) editor.setProperty(urn, "content", to[family]);
  }
}

/** The next `up` renames the server in its cloud, where the old one has the name until it is deleted. */
function storeCloudNames(editor: CheckpointEditor, state: TenantState, spec: TenantSpec, label: string): void {
  for (const server of createdServers(spec).filter((each) => each.label === label)) {
    const { labels } = CLOUDS[server.cloud];
    const [passing, lasting] = [labels(spec, { ...server, label: newLabel(label) }), labels(spec, server)];
    for (const { urn, inputs = {} } of resourcesOf(state, newLabel(label))) {
      for (const key of ["label", "name"]) {
        const name = lasting[passing.indexOf(inputs[key] as string)];
        if (name) editor.setProperty(urn, key, name);
      }
    }
  }
}

/**
 * Makes the stack that of a tenant which was built on the new servers: they get the labels, the records and the spec. The
 * old servers stay in it under other labels, with nothing that depends on them.
 */
export function commit(editor: CheckpointEditor, state: TenantState, { servers, defaulted }: StoredMove): void {
  const spec = withPlacements(state.spec as TenantSpec, servers);
  const accepted = acceptedSpecOf(state);
  editor.setSecretProperty(accepted, "spec", JSON.stringify(spec));
  editor.setProperty(accepted, "outline", placementOf(spec));
  editor.setProperty(accepted, "defaulted", defaulted);
  setHealthy(editor, state, "spec", JSON.stringify(spec));

  const labels = servers.map(({ label }) => label);
  const names = new Map<string, string>();
  const relabel = (from: string, to: string): void => {
    const [before, after] = [from, to].map((label) => serverName(`${state.name}`, label)) as [string, string];
    for (const { urn, inputs } of resourcesOf(state, from)) {
      if (inputs?.server === from) editor.setProperty(urn, "server", to);
      names.set(urn, `${after}${nameOf(urn).slice(before.length)}`);
    }
  };
  for (const label of labels) {
    storeAddresses(editor, state, label);
    storeCloudNames(editor, state, spec, label);
    // It has run only in the form that leaves the app alone.
    editor.markForReplacement([`${state.command(newLabel(label), "services")?.urn}`]);
    relabel(label, oldLabel(label));
    relabel(newLabel(label), label);
  }
  editor.detach(labels.flatMap((label) => resourcesOf(state, label).map(urnOf)));
  editor.rename(names);
}
