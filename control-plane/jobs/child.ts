// A job's process. The Pulumi SDK has global state and is slow to run, so it is kept out of the service.
import "../../engine/lazy-loading";
import { Redactor } from "../../audit/redact";
import { HiveforgeError, InputError, messageOf } from "../../core/errors";
import { keepDefaults, parseRequest, withoutDefaults } from "../../spec/defaults";
import { secretsOf } from "../../spec/mask";
import { placementOf } from "../../spec/placement";
import { tenantAuditLog } from "../../tenants/audit/verify";
import { PriceList, monthlyCost } from "../../tenants/cost";
import { destroyTenant } from "../../tenants/destroy";
import { FakeExecutor } from "../../tenants/dry-run/fake-executor";
import { provision } from "../../tenants/provision";
import { withSession } from "../../tenants/shared/session";
import type { TenantState } from "../../tenants/stack/state";
import { tenantStatus } from "../../tenants/status";
import type { CommonOptions } from "../../tenants/types";
import { backUp } from "./backup";
import type { Answer, FromJob, Task, Thrown, ToJob } from "./tasks";

const SECRET_VARIABLE = /(TOKEN|PASSPHRASE|PASSWORD|SECRET|_KEY|DATABASE_URL)$/;

const prices = new PriceList();
let running: AbortController | undefined;

function stateOf(slug: string, common: CommonOptions): Promise<TenantState | undefined> {
  return withSession({ ...common, slug }, ({ stacks }) => stacks.state(slug));
}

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
    options: { allowReplace = [], rename },
  } = task;
  // The order was checked when it came, perhaps by an earlier release, and it names no file of this machine.
  const options = { env: common.env, keyOptional: true, accepted: true };
  const result = await provision(parseRequest(withoutDefaults({ spec, defaulted }, spec.servers), options), {
    ...common,
    rename,
    allowReplace: failOn ? allowReplace : await stillKnown(allowReplace, task, common),
    executor: failOn && new FakeExecutor({ failOn }),
    keepIfRateLimited: true,
    // It was checked when the order came, and a job may start much later.
    checkExpiry: false,
  });
  const isBuilt = result.status === "ACTIVE" && !failOn;
  const healthy = isBuilt ? (await stateOf(spec.slug, { ...common, signal: undefined }))?.healthySpec : undefined;
  const built = healthy && placementOf(healthy).servers;
  return { result, built, cost: await monthlyCost(keepDefaults(spec, defaulted, built ?? []), { prices }) };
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
async function dryRun({ kind, spec }: Task): Promise<Answer> {
  if (kind !== "destroy") return {};
  await tenantAuditLog(spec.slug, { env: process.env, dryRun: true }).append(
    { kind: "destroy", event: "started" },
    { kind: "destroy", event: "finished", status: "DESTROYED" },
  );
  return {};
}

async function perform(task: Task, common: CommonOptions): Promise<Answer> {
  const { kind, spec, failOn } = task;
  if (kind === "up") return up(task, common);
  if (failOn) return dryRun(task);
  if (kind === "look") return { result: await tenantStatus(spec.slug, common) };
  return kind === "destroy" ? destroy(task, common) : backUp(task, common).then(() => ({}));
}

function describe(error: unknown): Thrown {
  return {
    code: error instanceof HiveforgeError ? error.code : undefined,
    message: messageOf(error),
    problems: error instanceof InputError ? [...error.problems] : undefined,
    retryAt: (error as { retryAt?: string } | undefined)?.retryAt,
  };
}

async function answer(task: Task): Promise<void> {
  const own = Object.entries(process.env).flatMap(([name, value]) => (SECRET_VARIABLE.test(name) && value) || []);
  const redactor = new Redactor([...secretsOf(task.spec), ...own]);
  // Only free text is masked: a secret such as "true" or "phase" would otherwise change what a message means.
  const prose = new Set(["message", "output", "command", "detail", "warnings", "what"]);
  const mask = (key: string, value: unknown): unknown => (prose.has(key) ? redactor.value(value) : value);
  const send = (message: FromJob): void => void process.send?.(JSON.parse(JSON.stringify(message, mask)));

  running = new AbortController();
  const common: CommonOptions = { signal: running.signal, onProgress: (event) => send({ event }) };
  send({ answer: await perform(task, common).catch((error: unknown) => ({ thrown: describe(error) })) });
}

process.on("message", (message: ToJob) => ("task" in message ? void answer(message.task) : running?.abort()));
// A service manager may signal every process at once. Whether a job goes on is for its worker to say.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => undefined);
