// A job's process. The Pulumi SDK has global state and is slow to run, so it is kept out of the service.
import "../../engine/lazy-loading";
import { Redactor } from "../../audit/redact";
import { HiveforgeError, InputError, messageOf } from "../../core/errors";
import { keepDefaults, parseRequest, withoutDefaults } from "../../spec/defaults";
import { secretsOf } from "../../spec/mask";
import { placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { tenantAuditLog } from "../../tenants/audit/verify";
import { monthlyCost } from "../../tenants/cost";
import { destroyTenant } from "../../tenants/destroy";
import { FakeExecutor } from "../../tenants/dry-run/fake-executor";
import { provision } from "../../tenants/provision";
import { rebootTenant } from "../../tenants/reboot";
import { rollBackTenant } from "../../tenants/releases";
import { fillPool, listSpares } from "../../tenants/spares";
import { tenantStatus } from "../../tenants/status";
import { resumeTenant, suspendTenant } from "../../tenants/suspend";
import type { CommonOptions, Failure } from "../../tenants/types";
import { performMove } from "../moves/perform";
import { PERFORMERS } from "../operations/performers";
import type { Performer } from "../operations/types";
import { backUp } from "./backup";
import { digestOf, listBackend, prices, readStackSpec, readTenant, stateOf } from "./read-stacks";
import type { Answer, FromJob, Query, Task, Thrown, ToJob } from "./tasks";

const SECRET_VARIABLE = /(TOKEN|PASSPHRASE|PASSWORD|SECRET|_KEY|DATABASE_URL)$/;

let running: AbortController | undefined;

class OutdatedError extends Error {}

/** A run that is repeated may have deleted a named server already, and the library refuses a label that it does not know. */
async function stillKnown(labels: string[], { spec }: Task, common: CommonOptions): Promise<string[]> {
  if (labels.length === 0) return labels;
  const servers = [...spec.servers, ...((await stateOf(spec.slug, common))?.builtPlacement?.servers ?? [])];
  return labels.filter((label) => servers.some((server) => server.label === label));
}

async function up(task: Task, common: CommonOptions): Promise<Answer> {
  const {
    spec,
    defaulted = {},
    failOn,
    key,
    expected,
    options: { allowReplace = [], rename, repair },
  } = task;
  const precondition = (stored: TenantSpec | undefined): void => {
    if (expected && digestOf(stored, key) !== expected) throw new OutdatedError();
  };
  // The order was checked when it came, perhaps by an earlier release, and it names no file of this machine.
  const options = { env: common.env, keyOptional: true, accepted: true };
  const result = await provision(
    parseRequest(withoutDefaults({ spec, defaulted }, spec.servers), options),
    {
      ...common,
      rename,
      repair,
      precondition,
      allowReplace: failOn ? allowReplace : await stillKnown(allowReplace, task, common),
      executor: failOn && new FakeExecutor({ failOn }),
      keepIfRateLimited: true,
      // It was checked when the order came, and a job may start much later.
      checkExpiry: false,
    },
    "api",
  );
  const stack = failOn ? undefined : await readStackSpec(spec.slug, key, common);
  const built = !result.error && stack?.healthySpec ? placementOf(stack.healthySpec).servers : [];
  return { result, stack, cost: await monthlyCost(keepDefaults(spec, defaulted, built), { prices }) };
}

async function upUnlessOutdated(task: Task, common: CommonOptions): Promise<Answer> {
  try {
    return await up(task, common);
  } catch (error) {
    if (!(error instanceof OutdatedError)) throw error;
    return { ...(await readTenant(task.spec.slug, task.key, common)), isOutdated: true };
  }
}

async function rollBackRelease({ spec: { slug }, key, options }: Task, common: CommonOptions): Promise<Answer> {
  const result = await rollBackTenant(slug, { ...common, to: options.release, oldSecrets: options.oldSecrets });
  return { result, stack: await readStackSpec(slug, key, common) };
}

const answerOf = ({ error }: { error: Failure | null }): Answer => (error ? { thrown: error } : {});

/** An edit that waited for the resume may fail, and the tenant is then resumed all the same. */
async function resume(slug: string, common: CommonOptions): Promise<Answer> {
  const result = await resumeTenant(slug, common);
  return result.error && !result.suspendedAt ? { result } : answerOf(result);
}

async function destroy(
  { spec: { slug }, options: { force }, isRollback }: Task,
  common: CommonOptions,
): Promise<Answer> {
  if (isRollback && (await stateOf(slug, common))?.healthySpec) {
    throw InputError.at("rollback", `${slug} has been brought up since it was rolled back, so nothing was deleted.`);
  }
  try {
    return { result: await destroyTenant(slug, { ...common, force }) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // A tenant whose every run was refused has nothing to destroy. With a warning, its stack may be elsewhere.
    const { status, warnings } = await tenantStatus(slug, common);
    if (status === "PENDING" && (warnings.length === 0 || force)) return {};
    throw error;
  }
}

/** A dry run has nothing to look at, back up or delete, and a live tenant may well have its slug. */
async function dryRun({ kind, spec }: Task, { env }: CommonOptions): Promise<Answer> {
  if (kind === "look" || kind === "backup") return {};
  if (kind === "move" || kind === "abandon-move") throw InputError.at("move", "A dry run has no servers to move.");
  if (kind === "rollback-release") throw InputError.at("release", "A dry run keeps no releases to return to.");
  await tenantAuditLog(spec.slug, { env, dryRun: true }).append(
    { kind, event: "started" },
    { kind, event: "finished", status: kind === "destroy" ? "DESTROYED" : "ok" },
  );
  return {};
}

async function operate({ spec, operation, failOn }: Task, common: CommonOptions): Promise<Answer> {
  const performer = (PERFORMERS as Partial<Record<string, Performer>>)[`${operation?.kind}`];
  if (!performer) throw new Error(`This worker knows no operation ${operation?.kind}. Upgrade hiveforge on it.`);
  const context = { slug: spec.slug, spec, common, isDryRun: failOn !== undefined };
  return { value: await performer(operation?.input as never, context) };
}

async function perform(task: Task | Query, common: CommonOptions): Promise<Answer> {
  if (task.kind === "list") return { value: await listBackend(task.only, common) };
  if (task.kind === "read") return { value: await readTenant(task.slug, task.key, common) };
  if (task.kind === "spares") {
    if (!task.fill) return { value: await listSpares(common) };
    const { spec, ...pool } = task.fill;
    return { value: await fillPool(spec, { ...common, ...pool }) };
  }
  if (task.kind === "operation") return operate(task, common);
  if (task.kind === "up") return upUnlessOutdated(task, common);
  if (task.failOn) return dryRun(task, common);
  const { slug } = task.spec;
  switch (task.kind) {
    case "look":
      return task.expected ? readTenant(slug, task.key, common) : { result: await tenantStatus(slug, common) };
    case "backup":
      return { value: await backUp(task, common) };
    case "destroy":
      return destroy(task, common);
    case "reboot":
      return answerOf(await rebootTenant(slug, common));
    case "suspend":
      return answerOf(await suspendTenant(slug, common));
    case "resume":
      return resume(slug, common);
    case "move":
    case "abandon-move":
      return performMove(task, common);
    case "rollback-release":
      return rollBackRelease(task, common);
  }
}

function describe(error: unknown): Thrown {
  return {
    code: error instanceof HiveforgeError ? error.code : undefined,
    message: messageOf(error),
    problems: error instanceof InputError ? [...error.problems] : undefined,
    retryAt: (error as { retryAt?: string } | undefined)?.retryAt,
  };
}

async function answer(task: Task | Query): Promise<void> {
  const { spec, actor } = "spec" in task ? task : ({} as Partial<Task>);
  const own = Object.entries(process.env).flatMap(([name, value]) => (SECRET_VARIABLE.test(name) && value) || []);
  const redactor = new Redactor([...(spec ? secretsOf(spec) : []), ...own]);
  // Only free text is masked: a secret such as "true" or "phase" would otherwise change what a message means.
  const prose = new Set(["message", "output", "command", "detail", "warnings", "what"]);
  const masked = <T>(data: T): T =>
    JSON.parse(JSON.stringify(data, (key, value: unknown) => (prose.has(key) ? redactor.value(value) : value))) as T;
  const send = (message: FromJob): void => void process.send?.(message);

  running = new AbortController();
  const common: CommonOptions = {
    env: { ...process.env, ...(actor && { HIVEFORGE_ACTOR: actor }) },
    signal: running.signal,
    onProgress: (event) => send({ event: masked(event) }),
  };
  const failed = (error: unknown): Answer => ({ thrown: describe(error) });
  // A stack's spec is stored again and a value may be a login, so both stay whole.
  const { stack, value, ...rest } = await perform(task, common).catch(failed);
  send({ answer: { ...masked(rest), stack, value } });
}

process.on("message", (message: ToJob) => ("task" in message ? void answer(message.task) : running?.abort()));
// A service manager may signal every process at once. Whether a job goes on is for its worker to say.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => undefined);
