import { isMapping } from "../core/data";
import { type Checkpoint, SECRET_SIGNATURE, type StoredResource, nameOf } from "./checkpoint";

/**
 * Every change that hiveforge makes to a stored stack without running the program. Pulumi has commands for few of them,
 * and none that makes several at once, which a rotation needs. They are made between an export and an import.
 */
export class CheckpointEditor {
  constructor(private readonly deployment: Checkpoint["deployment"]) {}

  /** For a value that the program cannot know or must not change, such as a peer of `vpn add`. */
  setOutput(urn: string, key: string, value: unknown): void {
    const resource = this.require(urn);
    resource.outputs = { ...resource.outputs, [key]: value };
  }

  /** Sets an input and the output of that name, so that the engine sees no change and leaves the real thing alone. */
  setProperty(urn: string, key: string, value: unknown): void {
    const resource = this.require(urn);
    resource.inputs = { ...resource.inputs, [key]: value };
    this.setOutput(urn, key, value);
  }

  /** Changes only what is inside the output's wrapper, so that the engine encrypts it again. */
  setSecretOutput(urn: string, key: string, value: unknown): void {
    const wrapper = this.require(urn).outputs?.[key];
    if (!isMapping(wrapper) || !(SECRET_SIGNATURE in wrapper)) {
      throw new Error(`The stack has no secret "${key}" in ${nameOf(urn)}.`);
    }
    delete wrapper.ciphertext;
    wrapper.plaintext = JSON.stringify(value);
  }

  /** `setProperty` for a secret. */
  setSecretProperty(urn: string, key: string, value: unknown): void {
    this.setSecretOutput(urn, key, value);
    this.setProperty(urn, key, this.require(urn).outputs?.[key]);
  }

  /** Gives resources other names, all at once, so that one can take another's. None of them may be a parent or a provider. */
  rename(names: ReadonlyMap<string, string>): void {
    const renamed = (urn: string): string => {
      const name = names.get(urn);
      return name === undefined ? urn : `${urn.slice(0, -nameOf(urn).length)}${name}`;
    };
    for (const resource of this.all) {
      resource.urn = renamed(resource.urn);
      resource.dependencies = resource.dependencies?.map(renamed);
      const { propertyDependencies = {} } = resource;
      for (const [key, list] of Object.entries(propertyDependencies))
        propertyDependencies[key] = list?.map(renamed) ?? null;
    }
  }

  /** Gives every URN, and every reference to one, another stack's name. */
  moveToStack(stack: string): void {
    const root = this.all.find(({ type }) => type === "pulumi:pulumi:Stack");
    const [prefix, project] = `${root?.urn}`.split("::");
    const moved = JSON.stringify(this.all)
      .replaceAll(`"${root?.urn}"`, `"urn:pulumi:${stack}::${project}::${root?.type}::${project}-${stack}"`)
      .replaceAll(`"${prefix}::`, `"urn:pulumi:${stack}::`);
    this.deployment.resources = JSON.parse(moved) as StoredResource[];
  }

  /** Drops what the stack and its components export. The next run that passes exports it anew. */
  dropComponentOutputs(): void {
    for (const resource of this.all.filter(({ custom }) => !custom)) delete resource.outputs;
  }

  /** Changes each object that matches, wherever a program has put a copy of it in outputs that are not secret. */
  updateCopies(matches: (value: Record<string, unknown>) => boolean, changes: object): void {
    const visit = (value: unknown): void => {
      if (isMapping(value) && matches(value)) Object.assign(value, changes);
      else if (isMapping(value) || Array.isArray(value)) Object.values(value).forEach(visit);
    };
    for (const { outputs } of this.all) visit(outputs);
  }

  /** Has the next `up` create these again from new inputs. `pulumi up --replace` would reuse the ignored ones. */
  markForReplacement(urns: readonly string[], isMarked = true): void {
    for (const resource of this.among(urns)) resource.pendingReplacement = isMarked || undefined;
  }

  unprotect(urns: readonly string[]): void {
    for (const resource of this.among(urns)) delete resource.protect;
  }

  /** Lets these be deleted without the engine also deleting what has come to depend on them. */
  detach(urns: readonly string[]): void {
    const others = (list: string[] | null | undefined): string[] => (list ?? []).filter((urn) => !urns.includes(urn));
    for (const resource of this.all.filter(({ urn }) => !urns.includes(urn))) {
      resource.dependencies = others(resource.dependencies);
      const { propertyDependencies = {} } = resource;
      for (const [key, list] of Object.entries(propertyDependencies)) propertyDependencies[key] = others(list);
    }
  }

  /** Takes these out of the stack, and asks no provider to delete them. */
  forget(urns: readonly string[]): void {
    this.detach(urns);
    this.deployment.resources = this.all.filter(({ urn }) => !urns.includes(urn));
  }

  /** Forgets what a dead engine was doing. The engine itself would ask a person about each operation. */
  dropPendingOperations(): void {
    delete this.deployment.pending_operations;
  }

  private get all(): StoredResource[] {
    return this.deployment.resources ?? [];
  }

  private among(urns: readonly string[]): StoredResource[] {
    return this.all.filter(({ urn }) => urns.includes(urn));
  }

  private require(urn: string): StoredResource {
    const [resource] = this.among([urn]);
    if (!resource) throw new Error(`The stack no longer has ${nameOf(urn)}. Run this again.`);
    return resource;
  }
}
