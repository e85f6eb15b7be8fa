import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Redactor } from "../../audit/redact";
import { withAddedPeers } from "../../components/dynamic/vpn-peers";
import * as names from "../../components/resource-names";
import { mapValues } from "../../core/data";
import { nameOf, typeOf } from "../../engine/checkpoint";
import type { PlannedStep } from "../../engine/events";
import { siblingsOf } from "../../host/firewall";
import { type Keyring, keyringOf, planOf } from "../../host/keyring";
import { type Phase, phasesOf, planPhase } from "../../host/phases";
import { filesOf, manifestOf, splitManifestEntry } from "../../host/render";
import { secretsOf } from "../../spec/mask";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import type { TenantState } from "../stack/state";
import { diffOf } from "./diff";
import { actionsOf } from "./resources";
import type { PhaseChange, StepChange } from "./types";

type Manifest = Record<string, string>;

interface Masking {
  redactor: Redactor;
  /** Whether the spec's own secrets are not those of the last run. */
  secretsDiffer: boolean;
}

const DIGEST = /^hmac-sha256 [0-9a-f]{64}$/;

function madeUpKeyring(spec: TenantSpec): Keyring {
  const generated = mapValues(names.GENERATED, () => randomBytes(16).toString("hex"));
  return keyringOf(spec, generated, randomBytes(32).toString("base64"));
}

/** The secrets that the run would use. Those of a new tenant are made up, and never shown. */
function keyringFor(spec: TenantSpec, state: TenantState): Keyring {
  const keyring = state.keyringFor(spec) ?? madeUpKeyring(spec);
  // A tenant of release 0.1.0 gets a new SSH key too.
  if (state.seed) return keyring;
  return { ...keyring, sshKey: { ...keyring.sshKey, publicKey: "ssh-ed25519 MADE-BY-THE-RUN hiveforge" } };
}

/** A step's text holds a keyed digest of each secret, and of each file that has one. A reader gets none of them. */
function diffOfStep(before: string, after: string, { redactor, secretsDiffer }: Masking): string {
  if (before === after) return "";
  const part = (text: string, digests: boolean): string =>
    text
      .split("\n")
      .filter((line) => DIGEST.test(line) === digests)
      .join("\n");
  const diff = diffOf(redactor.text(part(before, false)), redactor.text(part(after, false)));
  if (diff === "") return "! A secret in this step changes.";
  const isInDoubt = secretsDiffer && before !== "" && after !== "" && part(before, true) !== part(after, true);
  return isInDoubt ? `${diff}\n! A secret in this step may change too.` : diff;
}

function stepChanges(before: Manifest, after: Manifest, phase: Phase, masking: Masking): StepChange[] {
  const mask = (text: string): string => masking.redactor.text(text);
  return Object.keys({ ...after, ...before }).map((id) => {
    const [old, now] = [before[id], after[id]].map((entry) => entry && splitManifestEntry(entry).text);
    return {
      step: mask(id),
      change: old === undefined ? "added" : now === undefined ? "removed" : old === now ? "same" : "changed",
      files: filesOf({ ...phase, steps: phase.steps.filter((step) => step.id === id) }).map(({ path }) => mask(path)),
      diff: diffOfStep(old ?? "", now ?? "", masking),
    };
  });
}

function codeDiffers(before: Manifest, after: Manifest): boolean {
  return Object.entries(after).some(([id, now]) => {
    const old = before[id];
    return old !== undefined && splitManifestEntry(old).code !== splitManifestEntry(now).code;
  });
}

/**
 * The phases that the engine would run, each held against the steps that it last ran. The new steps are planned here,
 * as the program plans them, since the engine knows none that holds a secret or an address which is yet to be made.
 */
export function phaseChanges(
  planned: readonly PlannedStep[],
  given: TenantSpec,
  state: TenantState,
  isNew: (label: string) => boolean,
  redactor: Redactor,
): PhaseChange[] {
  const running = [...actionsOf(planned)]
    .filter(([urn, action]) => typeOf(urn) === names.COMMAND_TYPE && action !== "delete")
    .map(([urn]) => nameOf(urn));
  const spec = withAddedPeers(given, state.dynamic("Peers")?.added);
  const keyring = keyringFor(spec, state);
  redactor.add(keyring.values);
  const secretsDiffer = [state.spec, state.healthySpec].some(
    (old) => old && `${secretsOf(old)}` !== `${secretsOf(spec)}`,
  );
  const addressesFor = (server: ServerSpec): string[] =>
    siblingsOf(spec, server)
      .map(({ label }) => (isNew(label) ? undefined : state.address(label)) ?? `address-of-${label}`)
      .sort();
  const commandOf = ({ label }: ServerSpec, phase: string): string =>
    names.phaseName(state.name ?? names.DEFAULT_TENANT_NAME, label, phase);

  return spec.servers.flatMap((server) =>
    phasesOf(server).flatMap((name) => {
      const command = commandOf(server, name);
      if (!running.includes(command)) return [];
      const phase = planPhase(name, planOf(spec, server, keyring, name === "services" ? addressesFor(server) : []));
      const after = manifestOf(phase, keyring.digestKey);
      const triggers = state.find(names.COMMAND_TYPE, command)?.inputs?.triggers as [unknown, Manifest?] | undefined;
      // The stack keeps no steps of `ready`.
      const before = triggers ? (triggers[1] ?? after) : {};
      // While a new key is yet to be made, the engine knows no phase's triggers. Those of `system` depend on no key.
      const isSettled = state.command(server.label, name) && !running.includes(commandOf(server, "ready"));
      if (name === "system" && isSettled && isDeepStrictEqual(before, after)) return [];
      const steps = stepChanges(before, after, phase, { redactor, secretsDiffer });
      return [{ server: server.label, phase: name, steps, ...(codeDiffers(before, after) && { codeChanged: true }) }];
    }),
  );
}
