import { isGiven } from "../host/keyring";
import { runs } from "../spec/roles";
import type { RotatableSecret, SecretChoice } from "./rotation/names";
import { generatedAs, readSecrets, requireRotatable } from "./rotation/plan";
import type { NewVpnKey, Rotation } from "./rotation/result";
import { Operation } from "./shared/audited-operation";
import { withTenantLock } from "./shared/session";
import { newSecret, replaceSshKey, retireVpnKeys, setSecrets } from "./stack/edits";
import type { TenantStack } from "./stack/tenant-stack";
import { peersOf } from "./stack/vpn-peers";
import type { CommonOptions, TenantResult } from "./types";
import { amend, openForAmending } from "./up/amend";
import { presentVpnKeys, vpnKeyAfter } from "./vpn/server-keys";

export type { RotatableSecret };
export type RotationResult = TenantResult & Rotation;

function newVpnKeys({ spec, state }: Operation, result: TenantResult, retired: readonly string[]): NewVpnKey[] {
  const peers = peersOf(spec, state).map(({ name }) => name);
  return spec.servers.flatMap((server) => {
    const publicKey = runs(server.role, "vpn") && vpnKeyAfter(result, server);
    return publicKey && !retired.includes(publicKey) ? [{ server: server.label, publicKey, peers }] : [];
  });
}

/**
 * Stores all of the new values in one step, and applies them in one run. Those that nothing uses today are replaced too,
 * since a later edit of the spec would bring them into use.
 */
async function replace(
  operation: Operation,
  stack: TenantStack,
  secrets: readonly RotatableSecret[],
): Promise<TenantResult & Pick<Rotation, "vpn">> {
  const { spec, state } = operation;
  const generated = secrets.flatMap((secret) => generatedAs(secret) ?? []);
  const values = Object.fromEntries(generated.map((key) => [key, newSecret(state, key)]));
  const retired = secrets.includes("vpn-key") ? await presentVpnKeys(operation) : undefined;
  // A restore withholds what the log names here, and a value of the spec's is still in force.
  const named = secrets.filter((secret) => !generated.some((key) => key === generatedAs(secret) && isGiven(spec, key)));
  const result = await amend(operation, stack, {
    details: { rotated: named.length === 1 ? named[0] : named, retired_vpn_keys: retired },
    change: (editor) => {
      setSecrets(editor, state, values);
      if (secrets.includes("ssh-key")) replaceSshKey(editor, state);
      if (retired) retireVpnKeys(editor, state, retired);
    },
  });
  return { ...result, vpn: retired ? newVpnKeys(operation, result, retired) : [] };
}

/**
 * Replaces generated secrets and keys, and gives them to the servers. Of several, it passes over those that the tenant
 * does not use. A run that fails resolves, and the next `up` finishes it for those in `rotated`.
 * @throws InputError if the spec gives each of the values, or nothing uses it. Nothing has been changed then.
 */
export async function rotateSecret(
  slug: string,
  which: SecretChoice | readonly SecretChoice[],
  options: CommonOptions = {},
): Promise<RotationResult> {
  const secrets = readSecrets(which, "secret");
  return withTenantLock(slug, "rotate", options, async (session) => {
    const { operation, stack } = await openForAmending("rotate", session, slug);
    const plan = requireRotatable(operation.spec, secrets);
    const { seed, retiredKeys } = operation.state;
    if (!secrets.includes("ssh-key") || (seed && retiredKeys.length === 0)) {
      return { ...(await replace(operation, stack, secrets)), ...plan };
    }
    // An earlier rotation is finished first, so that a server never has more than one of two SSH keys.
    const first = await amend(operation, stack, { details: { rotated: "ssh-key" }, change: () => undefined });
    if (first.error) return { ...first, ...plan, rotated: [], vpn: [] };
    // A stack without a seed is one of release 0.1.0, to which that run has just given a new key.
    const rest = secrets.filter((secret) => seed || secret !== "ssh-key");
    if (rest.length === 0) return { ...first, ...plan, vpn: [] };
    const reopened = await Operation.open("rotate", session, slug, await stack.read());
    return { ...(await replace(reopened, stack, rest)), ...plan };
  });
}
