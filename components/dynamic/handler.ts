/** What a dynamic resource stores: its inputs, and what its handler worked out. */
export type Stored<Inputs, Derived> = Inputs & Derived;

/** The part of Pulumi's dynamic provider interface that our resources use. It runs in a process of its own. */
export interface Handler<Inputs, Derived> {
  /** Completes new inputs from the last ones. Unlike what `derive` gives, the result is known in a preview. */
  carryOver?(accepted: Inputs, proposed: Inputs): Inputs;
  /** Reasons to refuse an edit, in a preview too. `accepted` are the last inputs. */
  objections?(accepted: Inputs, proposed: Inputs): string[];
  /** Reasons outside the stack to refuse, asked on every run: the first one and previews too. */
  obstacles?(proposed: Inputs, accepted?: Inputs): Promise<string[]>;
  isStale(stored: Stored<Inputs, Derived>, inputs: Inputs): boolean | Promise<boolean>;
  /** Creates the resource, or with `stored` updates it. */
  derive(inputs: Inputs, stored?: Stored<Inputs, Derived>): Promise<Derived>;
  /** Must not fail: nothing may stand in the way of a destroy. */
  deleted?(stored: Stored<Inputs, Derived>): Promise<void>;
}

/** Set by the library alone. A run's id does not tell, since a user may give one to plain Pulumi for the audit log. */
export const MANAGED_VARIABLE = "HIVEFORGE_RUN_MANAGED";

/** Whether the library drives this run. It has then checked the edit, and records the start and the end itself. */
export function isManagedRun(): boolean {
  return Boolean(process.env.HIVEFORGE_RUN && process.env[MANAGED_VARIABLE]);
}

/** Stands for the config key `hiveforge:allowReplace` in a run that the library drives. */
export const ALLOW_REPLACE_VARIABLE = "HIVEFORGE_RUN_MAY_REPLACE";

/** The id of the zone, if the library has just looked it up. Cloudflare's plugin can then start while the servers boot. */
export const ZONE_VARIABLE = "HIVEFORGE_RUN_ZONE";
