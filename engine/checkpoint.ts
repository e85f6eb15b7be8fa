import type { StoredResource } from "../tenants/stack/state";

/** Lets the doomed be deleted without the engine taking along whatever came to depend on them. */
export function detach(resources: StoredResource[], doomed: readonly string[]): void {
  const surviving = (urns: string[] | null | undefined): string[] =>
    (urns ?? []).filter((urn) => !doomed.includes(urn));
  for (const resource of resources) {
    if (doomed.includes(resource.urn)) {
      delete resource.protect;
      continue;
    }
    resource.dependencies = surviving(resource.dependencies);
    const { propertyDependencies = {} } = resource;
    for (const [key, urns] of Object.entries(propertyDependencies)) propertyDependencies[key] = surviving(urns);
  }
}
