import type { Checkpoint } from "../checkpoint";
import type { EngineHolder } from "../stack-locks";

export const PROJECT = "hiveforge";

export interface ListedStack {
  /** `organization/project/stack` */
  name: string;
  /** A text that changes whenever the stack does. */
  stamp: string;
}

/**
 * Reads what the engine keeps in a backend, which saves seconds over launching it and needs no engine to be installed.
 * Undefined stands for whatever it is not sure of, such as a compressed stack. The engine is then asked.
 */
export interface StackStorage {
  /** As `pulumi stack ls --all`. */
  list(): Promise<ListedStack[] | undefined>;
  /** As `pulumi stack export`. */
  read(name: string, withSecrets: boolean): Promise<Checkpoint | undefined>;
  /** With a name, it may leave out the other stacks. */
  plainHolders(wanted?: { name?: string }): Promise<Map<string, EngineHolder>>;
  /** Removing a stack leaves its last state behind, under its name and `.bak`. */
  removed(): Promise<Checkpoint[]>;
}

export function partsOf(name: string): { project: string; stack: string } {
  const [stack = name, project = PROJECT] = name.split("/").reverse();
  return { project, stack };
}

export function fullNameOf(name: string): string {
  const { project, stack } = partsOf(name);
  return `organization/${project}/${stack}`;
}

/** Where the engine keeps stacks and their locks, under a backend's root. */
export const [STACKS, LOCKS] = [".pulumi/stacks/", ".pulumi/locks/"];

export function keyOfStack(name: string): string {
  const { project, stack } = partsOf(name);
  return `${STACKS}${project}/${stack}.json`;
}

/** @param paths Of everything under `STACKS`. Those that are no stacks are left out. */
export function stacksAmong(paths: readonly string[]): { name: string; path: string }[] | undefined {
  const stacks = paths.filter((path) => /\.json(\.gz|\.zst)?$/.test(path)).sort();
  if (stacks.some((path) => !/^[^/]+\/[^/]+\.json$/.test(path))) return undefined;
  return stacks.map((path) => ({ name: `organization/${path.replace(/\.json$/, "")}`, path }));
}
