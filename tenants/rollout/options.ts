import type { TenantInput } from "../../spec/parse";
import type { FakeExecutor } from "../dry-run/fake-executor";
import type { SecretChoice } from "../rotation/names";
import type { CommonOptions } from "../types";
import type { RolloutAction, RolloutTenant } from "./types";

/** The tenants of a rollout. The first that is healthy is the canary. */
export interface RolloutSelection {
  /** Tenants' files. Base files among them are passed over. */
  files?: readonly string[];
  /** Specs, as for `provisionTenant`. */
  specs?: readonly TenantInput[];
  /** Also every other tenant, with the spec that it has. */
  all?: boolean;
  /** Slugs to leave out this once. */
  except?: readonly string[];
}

export interface SteerOptions extends CommonOptions {
  /** Plays each run against a fake server, and fetches nothing. Such rollouts are kept apart from the others. */
  dryRun?: boolean;
  /** The executor of a dry run. Giving one asks for a dry run. */
  executor?: FakeExecutor;
}

export interface RolloutOptions extends SteerOptions {
  /** `reboot` and `rotate` apply no new spec. @default "up" */
  action?: RolloutAction;
  /** What `rotate` replaces. */
  secrets?: readonly SecretChoice[];
  /** @default 5 */
  waveSize?: number;
  /** For how long each tenant's sites are fetched after its change. @default 60, and 0 in a dry run */
  watchSeconds?: number;
  /** Shown the plan before anything is changed. If it throws, nothing is. */
  confirm?(plan: RolloutPlan): void | Promise<void>;
}

export interface RolloutPlan {
  waveSize: number;
  watchSeconds: number;
  tenants: RolloutTenant[];
}

export const isDryRun = ({ dryRun, executor }: SteerOptions): boolean => dryRun === true || executor !== undefined;
