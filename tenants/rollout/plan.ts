/* Finds what a rollout of specs would change. It changes nothing itself. */
import { InputError, type Problem, refuseAny, throwIfAborted } from "../../core/errors";
import { pause } from "../../core/retry";
import { type SpecRequest, withoutDefaults } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import { PriceList } from "../cost";
import { previewSpec } from "../preview/one-tenant";
import type { TenantPreview } from "../preview/types";
import { costSentence, resourceLine } from "../preview/wording";
import { progressOf, withSession } from "../shared/session";
import { storedInput } from "../shared/stored-spec";
import { checkSpec } from "../up/check-spec";
import { describeChanges } from "./changes";
import { inTurns } from "./in-turns";
import { inspectTenant } from "./inspect";
import { DEFAULT_WATCH_SECONDS, DEFAULT_WAVE_SIZE, MAX_WATCH_SECONDS, MAX_WAVE_SIZE } from "./limits";
import { type RolloutOptions, type RolloutSelection, isDryRun } from "./options";
import { skip } from "./outcomes";
import { afterStart, waitBeforeStart } from "./pace";
import type { Edit } from "./records";
import { expectRotation, secretsFor } from "./rotation";
import { readSelection } from "./selection";
import type { Storage } from "./storage";
import { ROLLOUT_ACTIONS, appliesSpecs } from "./types";
import { type Course, type Member, planWaves } from "./waves";

export interface Plan {
  course: Course;
  members: Member[];
  /** Of the tenants that are not skipped. */
  edits: Edit[];
  pacedUntil: number;
}

/** A spec as its stack will hold it. */
export const asStored = (request: SpecRequest): TenantSpec =>
  JSON.parse(JSON.stringify(withoutDefaults(request, []))) as TenantSpec;

function courseOf(options: RolloutOptions): Course {
  const { waveSize = DEFAULT_WAVE_SIZE, watchSeconds = isDryRun(options) ? 0 : DEFAULT_WATCH_SECONDS } = options;
  if (!Number.isInteger(waveSize) || waveSize < 1 || waveSize > MAX_WAVE_SIZE) {
    throw InputError.at("waveSize", `must be a whole number from 1 to ${MAX_WAVE_SIZE}.`);
  }
  if (!(watchSeconds >= 0 && watchSeconds <= MAX_WATCH_SECONDS)) {
    throw InputError.at("watchSeconds", `must be from 0 to ${MAX_WATCH_SECONDS}, which is a day.`);
  }
  if (options.action && !ROLLOUT_ACTIONS.includes(options.action)) {
    throw InputError.at("action", `must be one of ${ROLLOUT_ACTIONS.join(", ")}.`);
  }
  const secrets = secretsFor(options.action, options.secrets);
  return { state: "running", error: null, secrets, reverting: false, isProven: false, waveSize, watchSeconds };
}

function effectsOf({ status, dangers, resources, phases, cost }: TenantPreview): string[] {
  const reruns = `reruns ${phases.map(({ server, phase }) => `${server} ${phase}`).join(", ")}`;
  return [
    ...dangers.map(({ message }) => `DATA LOSS: ${message}`),
    ...(status === "create" ? ["creates the tenant"] : resources.map(resourceLine)),
    ...(status !== "create" && phases.length > 0 ? [reruns] : []),
    ...(cost?.change.length ? [costSentence(cost)] : []),
  ];
}

/** @throws InputError if a spec is bad, or if a tenant would refuse its own. */
export async function planRollout(
  storage: Storage,
  selection: RolloutSelection,
  options: RolloutOptions,
): Promise<Plan> {
  const { env, signal, action = "up" } = options;
  const plan: Plan = { course: courseOf(options), members: [], edits: [], pacedUntil: 0 };
  const prices = new PriceList(env);
  const problems: Problem[] = [];
  const failures: string[] = [];

  const examine = async ({ member, wanted }: { member: Member; wanted: SpecRequest }): Promise<void> => {
    const { slug } = member;
    const { secrets } = plan.course;
    if (selection.except?.includes(slug)) {
      if (secrets) expectRotation(member, wanted.spec, secrets);
      return skip(member, "It was left out of this rollout.");
    }
    const state = isDryRun(options)
      ? undefined
      : await withSession({ env, signal }, ({ stacks }) => stacks.state(slug));
    // A dry run has no stacks, and plays each tenant as one that has its spec already.
    const before = isDryRun(options) ? asStored(wanted) : storedInput(state);
    const nothingToRotate = secrets && before && expectRotation(member, before, secrets);
    if (nothingToRotate) return skip(member, nothingToRotate);
    const { condition, reasonToSkip } = await inspectTenant(storage, slug, before, options, action);
    member.condition = condition;
    if (reasonToSkip) return skip(member, reasonToSkip);
    if (state?.isShared) return skip(member, "Its stack holds other resources too, so its own program changes it.");
    if (!before && !appliesSpecs(action)) return skip(member, "It does not exist.");
    if (isDryRun(options)) checkSpec(wanted, {});
    else if (appliesSpecs(action)) {
      const wait = waitBeforeStart(plan.pacedUntil);
      plan.pacedUntil = afterStart(plan.pacedUntil, wanted.spec, action);
      await pause(wait, signal);
      progressOf({ ...options, slug }).note(`Previewing ${slug}.`);
      const preview = await previewSpec(wanted, { env, signal, prices });
      problems.push(...preview.refusals.map(({ path, message }) => ({ path: `${slug}: ${path}`, message })));
      if (preview.error) failures.push(`${slug}: ${preview.error}`);
      const hasFailed = condition === "failed" || condition === "broken";
      if (preview.status === "unchanged" && action === "up" && !hasFailed) return skip(member, "Nothing would change.");
      member.changes = [...(before ? describeChanges(before, asStored(wanted)) : []), ...effectsOf(preview)];
    }
    plan.edits.push({ before, wanted: { spec: wanted.spec, defaulted: wanted.defaulted } });
  };

  const tenants = (await readSelection(selection, options)).map((wanted) => {
    const { slug } = wanted.spec;
    const member: Member = { slug, wave: null, outcome: "pending", message: null, changes: [], condition: "healthy" };
    for (const warning of wanted.warnings ?? []) progressOf({ ...options, slug }).warn(warning);
    return { member, wanted };
  });
  await inTurns(tenants, examine);
  throwIfAborted(signal);
  refuseAny(problems);
  if (failures.length > 0) throw new Error(`Nothing was changed, as a preview failed. ${failures.join("\n")}`);
  plan.members = tenants.map(({ member }) => member);
  planWaves(plan.course, plan.members);
  return plan;
}
