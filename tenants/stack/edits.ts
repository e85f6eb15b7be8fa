/* What hiveforge changes in a tenant's stored stack, other than by running the program. */
import { randomInt } from "node:crypto";
import type { Anchor } from "../../audit/records";
import {
  COMMAND_TYPE,
  EXPOSED_SEED_TYPE,
  type GeneratedSecret,
  PASSWORD_TYPE,
  RECORD_TYPE,
  dynamicType,
  secretName,
  sshKeyName,
} from "../../components/resource-names";
import type { StoredResource } from "../../engine/checkpoint";
import type { CheckpointEditor } from "../../engine/checkpoint-editor";
import type { Stack } from "../../engine/stack";
import type { SecretValues } from "../../host/keyring";
import type { PhaseName } from "../../host/phases";
import type { VpnPeer } from "../../spec/types";
import type { TenantState } from "./state";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

const urnsOf = (resources: readonly StoredResource[]): string[] => resources.map(({ urn }) => urn);

function requireUrn(state: TenantState, type: string, name = `${state.name}`): string {
  const urn = state.find(type, name)?.urn;
  if (urn === undefined) throw new Error(`The stack has no ${type.split(":").at(-1)} named ${name}.`);
  return urn;
}

/** As long as the stack's first one. The value in use may be shorter: a restore can bring one that a spec gave. */
export function newPassword(state: TenantState, name: string): string {
  const length = state.find(PASSWORD_TYPE, name)?.inputs?.length;
  if (typeof length !== "number") throw new Error(`The stack has no secret named ${name}.`);
  return Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");
}

export function newSecret(state: TenantState, secret: GeneratedSecret): string {
  return newPassword(state, secretName(`${state.name}`, secret));
}

/** In place, so that the stack is never without a value and nothing that depends on one has to change. */
export function setSecrets(editor: CheckpointEditor, state: TenantState, values: Partial<SecretValues>): void {
  for (const [secret, value] of Object.entries(values)) {
    const name = secretName(`${state.name}`, secret as GeneratedSecret);
    editor.setSecretOutput(requireUrn(state, PASSWORD_TYPE, name), "result", value);
  }
}

export function setAddedPeers(editor: CheckpointEditor, state: TenantState, added: readonly VpnPeer[]): void {
  editor.setOutput(requireUrn(state, dynamicType("Peers")), "added", added);
}

/** A server that has one of these public keys makes a new key in its next run, however it came by the old one. */
export function retireVpnKeys(editor: CheckpointEditor, state: TenantState, keys: readonly string[]): void {
  const retired = new Set([...(state.dynamic("Peers")?.retired ?? []), ...keys]);
  if (retired.size > 0) editor.setOutput(requireUrn(state, dynamicType("Peers")), "retired", [...retired]);
}

/** @param since Empty for a tenant that is not suspended. */
export function setSuspendedAt(editor: CheckpointEditor, state: TenantState, since: string): void {
  editor.setProperty(requireUrn(state, dynamicType("Charter")), "suspendedAt", since);
}

export function setHealthy(editor: CheckpointEditor, state: TenantState, key: "spec" | "releases", json: string): void {
  editor.setSecretOutput(requireUrn(state, dynamicType("Healthy")), key, json);
}

/** Makes a new SSH key and retires the present one, which stays for as long as any server may need it. */
export function replaceSshKey(editor: CheckpointEditor, state: TenantState): void {
  const name = sshKeyName(`${state.name}`);
  const retired = [`${state.seed}`, ...(state.dynamic("RetiredKeys")?.seeds ?? [])];
  editor.setSecretOutput(requireUrn(state, dynamicType("RetiredKeys")), "seeds", retired);
  editor.setSecretOutput(requireUrn(state, PASSWORD_TYPE, name), "result", newPassword(state, name));
}

/** Only after a run that passed, which has taken the retired keys off every server. */
export function forgetRetiredKeys(editor: CheckpointEditor, state: TenantState): void {
  editor.forget(urnsOf(state.ofType(EXPOSED_SEED_TYPE)));
  editor.setSecretOutput(requireUrn(state, dynamicType("RetiredKeys")), "seeds", []);
  editor.setProperty(requireUrn(state, dynamicType("Charter")), "exposedKey", false);
}

/** Has the next `up` run these phases again, on every server. The tenant does not count as healthy until then. */
export function markForRerun(
  editor: CheckpointEditor,
  state: TenantState,
  phases: readonly PhaseName[],
  isMarked = true,
): void {
  const commands = state.ofType(COMMAND_TYPE).filter(({ urn }) => phases.some((phase) => urn.endsWith(`-${phase}`)));
  editor.markForReplacement(urnsOf(commands), isMarked);
}

/** Has the stack require a later record of the audit log. */
export function advanceAnchor(editor: CheckpointEditor, state: TenantState, anchor: Anchor): void {
  for (const urn of urnsOf(state.ofType(dynamicType("Charter")))) editor.setOutput(urn, "anchor", anchor);
}

/** Replaces every copy of the tenant's anchors, those in the stack's own outputs too, and leaves other tenants' alone. */
export function replaceAnchors(editor: CheckpointEditor, state: TenantState, anchor: Anchor): void {
  const holders = state.resources.filter(({ outputs }) => outputs?.anchor);
  // Every empty chain has the same head, so a copy of that one may be another tenant's.
  const old = holders.map(({ outputs }) => outputs?.anchor as Anchor).filter(({ seq }) => seq >= 0);
  editor.updateCopies((value) => "keyId" in value && old.some(({ sig }) => sig === value.sig), anchor);
  for (const urn of urnsOf(holders)) editor.setOutput(urn, "anchor", anchor);
}

/** Brings what release 0.1.0 stored up to date, without touching a server or a DNS record. */
export async function migrate(stack: Stack, state: TenantState): Promise<void> {
  // A warm resize means nothing to Linode until there is one.
  const warm = state.resources.filter(({ inputs }) => inputs?.migrationType === "warm");
  // Cloudflare's plugin takes a record's id from its outputs, where that release's lab did not put it.
  const withoutId = state.ofType(RECORD_TYPE).filter(({ outputs }) => !outputs?.id);
  if (warm.length + withoutId.length === 0) return;
  await stack.edit((editor) => {
    for (const { urn } of warm) editor.setProperty(urn, "migrationType", "cold");
    for (const { urn, id } of withoutId) editor.setOutput(urn, "id", id);
  });
}
