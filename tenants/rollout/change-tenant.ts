/* One tenant's run in a rollout of the command's. */
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../core/errors";
import { retry } from "../../core/retry";
import type { TenantSpec } from "../../spec/types";
import { BusyError } from "../../state/tenant-lock";
import { provision } from "../provision";
import { rebootTenant } from "../reboot";
import { rotateSecret } from "../rotate";
import { planRotation } from "../rotation/plan";
import { type Rotation, failureOfRotation } from "../rotation/result";
import { progressOf } from "../shared/session";
import type { Leftover } from "../types";
import { type SteerOptions, isDryRun } from "./options";
import { asStored } from "./plan";
import type { Edit, RolloutRecord } from "./records";
import { requestFrom } from "./selection";

/** How long to wait for a tenant that another run, such as a backup, has. */
const [BUSY_DELAY_MS, BUSY_TIMEOUT_MS] = [3_000, 1_800_000];

export type RunEnding = { failure: string | null; leftovers?: Leftover[]; rotation?: Rotation } | "edited";

class EditedError extends Error {}

async function run(record: RolloutRecord, edit: Edit, isFirst: boolean, options: SteerOptions): Promise<RunEnding> {
  const { before, wanted } = edit;
  const { env, signal, onProgress, dryRun, executor } = options;
  const common = { env, signal, onProgress };
  if (record.action === "reboot") {
    const { error } = isDryRun(options) ? { error: null } : await rebootTenant(wanted.spec.slug, common);
    return { failure: error?.message ?? null };
  }
  if (record.secrets) {
    if (isDryRun(options))
      return { failure: null, rotation: { ...planRotation(wanted.spec, record.secrets), vpn: [] } };
    // A second try makes new values again, which is safe: each is in the stack before any server has it.
    const result = await rotateSecret(wanted.spec.slug, record.secrets, common);
    return result.error
      ? { failure: failureOfRotation(result, result.error.message) }
      : { failure: null, rotation: result };
  }
  // An earlier try may or may not have got as far as storing its spec.
  const own = isFirst ? [before] : [before, asStored(wanted)];
  const precondition = (stored: TenantSpec | undefined): void => {
    const found: unknown = stored && JSON.parse(JSON.stringify(stored));
    if (!own.some((spec) => isDeepStrictEqual(spec, found))) throw new EditedError();
  };
  const request = record.reverting && before ? requestFrom(before, options) : wanted;
  const repair = record.action === "repair";
  const { error, leftovers, audit } = await provision(
    request,
    { ...common, dryRun, executor, repair, precondition },
    "file",
  );
  if (!audit.ok) progressOf({ onProgress, slug: wanted.spec.slug }).warn("Its audit log does not verify.");
  return { failure: error?.message ?? null, leftovers };
}

/** It never rejects. @param isFirst Whether the rollout has not tried this tenant before. */
export function changeTenant(
  record: RolloutRecord,
  edit: Edit,
  isFirst: boolean,
  options: SteerOptions,
): Promise<RunEnding> {
  const delayMs = (attempt: number, error: unknown): number => {
    if (attempt === 1) progressOf({ ...options, slug: edit.wanted.spec.slug }).note(`Waiting: ${messageOf(error)}`);
    return BUSY_DELAY_MS;
  };
  const retryIf = (error: unknown): boolean => error instanceof BusyError;
  const waiting = { delayMs, retryIf, timeoutMs: BUSY_TIMEOUT_MS, signal: options.signal };
  return retry(() => run(record, edit, isFirst, options), waiting).catch((error: unknown) =>
    error instanceof EditedError ? "edited" : { failure: messageOf(error) },
  );
}
