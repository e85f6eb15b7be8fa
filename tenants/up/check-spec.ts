import { takenNames } from "../../components/dynamic/domain-claims";
import { pluginsFor } from "../../components/plugins";
import { refuseAny } from "../../core/errors";
import { checkUserData } from "../../host/cloud-init";
import { type SpecRequest, keepDefaults } from "../../spec/defaults";
import type { StoredSpare } from "../../spec/spare";
import { type Session, refuseIfShared, refuseIfSpare } from "../shared/session";
import { storedInput } from "../shared/stored-spec";
import type { TenantState, Tracked } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";
import { type SpecSource, undoneApiEdits } from "./api-edits";
import { checkOperatorAgent, checkOperatorKey } from "./login-checks";
import type { UpOptions } from "./options";
import { preflight } from "./preflight";
import { findVanished } from "./reconcile";

/** A spec to apply. `defaulted` names the server keys that it leaves to their defaults, and defaults to the stack's list. */
export type UpRequest = Pick<SpecRequest, "spec"> & Partial<SpecRequest> & { source?: SpecSource };

/** A run that nothing speaks against. */
export interface CheckedRun extends SpecRequest {
  options: UpOptions;
  source?: SpecSource;
  stack: TenantStack;
  /** The tenant as the run found it. */
  before: TenantState;
  /** The id of its DNS zone. */
  zone?: string;
  /** What the stack lists and its cloud no longer does. */
  vanished: Tracked[];
  /** Only in the run that builds a spare. */
  spare?: StoredSpare;
}

/** What can be refused without looking at the tenant. Answers with warnings. */
export function checkSpec({ spec, origins, warnings: left = [] }: UpRequest, { operatorKey }: UpOptions): string[] {
  const warnings = [...left, ...checkUserData(spec, origins)];
  if (operatorKey !== undefined) checkOperatorKey(spec, operatorKey);
  return warnings;
}

/** Checks the spec against the stack, the clouds and the servers. It changes none of them. */
export async function checkAgainstTenant(
  session: Session,
  request: UpRequest,
  options: UpOptions,
): Promise<CheckedRun> {
  const { env, signal, stacks } = session;
  const { allowReplace = [], rename = false, checkExpiry } = options;
  refuseIfSpare(request.spec.slug);
  const stack = (await stacks.find(request.spec.slug)) ?? (await stacks.newStack(request.spec.slug));
  const before = await stack.read();
  refuseIfShared(stack, before);
  options.precondition?.(storedInput(before));
  const defaulted = request.defaulted ?? before.defaulted;
  const spec = keepDefaults(request.spec, defaulted, before.builtPlacement?.servers ?? []);
  const { source } = request;
  if (source === "file" && !options.overwrite) refuseAny(await undoneApiEdits(session, before, spec));
  refuseAny(await takenNames(session.backend, spec, before.placement));
  const { zone } = await preflight(spec, before, { allowReplace, rename, checkExpiry }, env, signal);
  await checkOperatorAgent(spec, options.operatorKey);
  await session.backend.requireEngine(pluginsFor(spec));
  const vanished = await findVanished(session, spec, before, allowReplace);
  return { spec, defaulted, options, source, stack, before, zone, vanished };
}
