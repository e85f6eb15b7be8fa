/** The tenant's SSH key in an exported stack. A key stays there for as long as any server may need it. */
import { EXPOSED_SEED_TYPE, PASSWORD_TYPE, dynamicType, sshKeyName } from "../../components/resource-names";
import { detach } from "../../engine/checkpoint";
import type { TenantStack } from "../../engine/stack";
import { newPassword, putSecret } from "./edits";
import { type StoredResource, type TenantState, nameOf } from "./state";

function putRetired(resources: StoredResource[], seeds: string[]): void {
  putSecret(
    resources.find(({ type }) => type === dynamicType("RetiredKeys")),
    "seeds",
    seeds,
  );
}

/** Makes a new key and retires the present one, in one change. */
export function replaceSshKey(resources: StoredResource[], state: TenantState): void {
  const name = sshKeyName(`${state.name}`);
  putRetired(resources, [`${state.seed}`, ...(state.dynamic("RetiredKeys")?.seeds ?? [])]);
  const holder = resources.find(({ type, urn }) => type === PASSWORD_TYPE && nameOf(urn) === name);
  putSecret(holder, "result", newPassword(state, name));
}

/** Only after a run that passed, which has taken them from every server. */
export function forgetRetiredKeys(stack: TenantStack, state: TenantState): Promise<void> {
  const exposed = state.ofType(EXPOSED_SEED_TYPE).map(({ urn }) => urn);
  return stack.edit((deployment) => {
    const resources = (deployment.resources ?? []).filter(({ urn }) => !exposed.includes(urn));
    detach(resources, exposed);
    putRetired(resources, []);
    const charter = resources.find(({ type }) => type === dynamicType("Charter"));
    for (const values of [charter?.inputs, charter?.outputs]) if (values) values.exposedKey = false;
    deployment.resources = resources;
  });
}
