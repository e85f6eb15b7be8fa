/* What `enrollment` and `node` ask of a run before it starts. */
import { pinnedIdentity } from "../../components/dynamic/existing-server";
import { InputError, type Problem } from "../../core/errors";
import type { Environment } from "../../core/home";
import { type NodeIdentity, enrollment, requireWindow } from "../../enrollment/client";
import { type ServerIdentity, type TenantIdentities, identityOf, windowNeeds } from "../../spec/enrollment-window";
import { EXISTING } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { TenantState } from "../stack/state";

/** Of the servers that exist, which after a failed run may match neither the old spec nor the new. */
function identitiesOf(state: TenantState): TenantIdentities | undefined {
  const identities = (state.builtPlacement?.servers ?? []).map(({ label, cloud, region, image }): ServerIdentity => {
    if (cloud !== EXISTING) return { label, cloud, region, image };
    const contact = state.dynamic("Contact", label);
    return { label, node: contact?.enrolled?.node, host: contact?.host, hostKey: contact?.pinnedKey };
  });
  return state.spec && { enrollment: state.spec.enrollment, identities };
}

/** `nodes` says where each server that is a node is, by its label. */
type EnrollmentCheck = { nodes: Map<string, NodeIdentity>; problems: Problem[] };

/** Whether the window that an edit needs is open and its nodes are fit. It asks no cloud and no server. */
export async function checkEnrollment(
  spec: TenantSpec,
  state: TenantState,
  allowReplace: readonly string[],
  env: Environment,
): Promise<EnrollmentCheck> {
  const { nodes, problems }: EnrollmentCheck = { nodes: new Map(), problems: [] };
  const report = (error: unknown): void => {
    if (!(error instanceof InputError)) throw error;
    problems.push(...error.problems);
  };
  for (const { label, node, ssh } of spec.servers) {
    if (node === undefined) continue;
    const pinned = pinnedIdentity(state.dynamic("Contact", label), node);
    const seating = (await enrollment()).identityOfNode(env, { label, node, host: ssh.host }, pinned);
    await seating.then((identity) => nodes.set(label, identity), report);
  }
  const wanted = spec.servers.map((server) => ({ ...identityOf(server), ...nodes.get(server.label) }));
  await requireWindow(env, windowNeeds(identitiesOf(state), spec, allowReplace, wanted)).catch(report);
  return { nodes, problems };
}

/** A dry run creates nothing, so it needs neither a window nor its nodes. It plays every tenant as a new one. */
export async function dryRunWarnings(spec: TenantSpec, env: Environment): Promise<string[]> {
  const { problems } = await checkEnrollment(spec, new TenantState(), [], env);
  return problems.map(({ message }) => `As a new tenant, this would be refused now: ${message}`);
}
