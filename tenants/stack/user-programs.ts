/** One tenant in a stack of somebody's own program, which may hold other tenants and resources of the same types. */
import { dynamicType } from "../../components/resource-names";
import type { TenantPlacement } from "../../spec/placement";
import { type StoredResource, TenantState } from "./state";

/** The component of the tenant with this slug, and all that is below it. */
export function resourcesOfTenant(resources: StoredResource[], slug: string): StoredResource[] {
  const charter = resources.find(
    ({ type, outputs }) =>
      type === dynamicType("Charter") && (outputs?.outline as TenantPlacement | undefined)?.slug === slug,
  );
  if (charter?.parent === undefined) return resources;
  const urns = new Set([charter.parent]);
  // A stack lists every parent before its children.
  for (const { urn, parent } of resources) if (parent !== undefined && urns.has(parent)) urns.add(urn);
  return resources.filter(({ urn }) => urns.has(urn));
}

class SharedTenantState extends TenantState {
  override get isShared(): boolean {
    return true;
  }
}

/** Without this, a stack's second tenant would be taken for its first. */
export function stateOfTenant(state: TenantState, slug: string): TenantState {
  if (!state.isShared) return state;
  const resources = resourcesOfTenant(state.resources, slug);
  const pending = state.unsettled.filter((urn) => resources.some((resource) => resource.urn === urn));
  return new SharedTenantState({
    deployment: { resources, pending_operations: pending.map((urn) => ({ resource: { urn } })) },
  });
}
