import { INTERRUPTED, messageOf } from "../core/errors";
import { poll } from "../core/retry";
import { planPhase } from "../host/phases";
import type { StepResult } from "../host/report";
import { type Phase, type Step, run } from "../host/steps";
import type { ServerSpec } from "../spec/types";
import { type Login, SshError } from "../ssh/client";
import { failedStep, runPhase } from "../ssh/run-phase";
import { stepFailure } from "../state/journal";
import { chooseServer, loginTo } from "./logins";
import { Operation } from "./shared/audited-operation";
import { probesIn } from "./shared/describe-tenant";
import { refuseIfMoving, withTenantLock } from "./shared/session";
import type { CommonOptions, Failure, ProbeResult } from "./types";

export interface RebootOptions extends CommonOptions {
  /** The label of the one server to restart. @default all of them */
  server?: string;
  /** How long a server may take to answer again. @default 600 */
  waitSeconds?: number;
}

export interface RebootedServer {
  label: string;
  /** A server is `skipped` when one before it has failed. */
  status: "ok" | "failed" | "skipped";
  /** The kernel's id of the boot, which differs if the server has really restarted. */
  bootIdBefore?: string;
  bootIdAfter?: string;
  probes: ProbeResult[];
}

export interface RebootResult {
  slug: string;
  ok: boolean;
  servers: RebootedServer[];
  error: Failure | null;
}

const BOOT_ID = run("boot id", "runner", "cat", "/proc/sys/kernel/random/boot_id");
/** A moment later, so that this step's report gets out first. */
const IN_A_SECOND = ["--on-active=1", "--timer-property=AccuracySec=100ms"];
const RESTART = run("restart", "runner", "systemd-run", ...IN_A_SECOND, "systemctl", "reboot");
const FIREWALL_IS_ON = 'ufw status | grep -x "Status: active" || ! echo "The firewall is off."';
const FIREWALL = run("firewall", "runner", "sh", "-c", FIREWALL_IS_ON);
const POLL_MS = 2000;

function rebootPhase(...steps: Step[]): Phase {
  return { name: "reboot", steps, secrets: [], ownSeconds: 30 };
}

function bootIdIn([step]: readonly StepResult[]): string | undefined {
  return step?.status === "ok" ? step.output : undefined;
}

/** One server's reboot. */
type Reboot = { operation: Operation; server: ServerSpec; seconds: number };

/** Answers the new boot id. The old one may answer for a while yet, and logins are refused on the way down and up. */
async function awaitNewBoot({ operation, server, seconds }: Reboot, login: Login, oldId?: string): Promise<string> {
  const { signal } = operation.session;
  const asking = rebootPhase(BOOT_ID);
  let last = "";
  const newBootId = async (): Promise<string | undefined> => {
    const steps = await runPhase(login, asking, { mode: "check", signal }).catch((error: unknown) => {
      if (error instanceof SshError && error.reason === "host-key") throw error;
      last = messageOf(error);
      return [];
    });
    const id = bootIdIn(steps);
    if (id === undefined) return undefined;
    if (id !== oldId) return operation.recordSteps(server, asking, steps).then(() => id);
    last = "It answers, but has not restarted.";
    return undefined;
  };
  const id = await poll(newBootId, { delayMs: POLL_MS, timeoutMs: seconds * 1000, signal });
  if (id !== undefined) return id;
  throw new Error(`${server.label} did not come back within ${seconds} s. ${last} Look at its console.`);
}

/** Fills in `result` as it goes. Answers why the server is not healthy, if it is not. */
async function rebootServer(reboot: Reboot, result: RebootedServer): Promise<Failure | null> {
  const { operation, server } = reboot;
  const failureIn = (steps: StepResult[]): Failure | null => {
    const failed = failedStep(steps);
    return failed ? { message: `${stepFailure(steps)}`, step: failed.step, output: failed.output } : null;
  };
  const login = await loginTo(operation.state, server);
  const leaving = await operation.run(server, login, rebootPhase(BOOT_ID, RESTART));
  result.bootIdBefore = bootIdIn(leaving);
  if (failedStep(leaving)) return failureIn(leaving);
  result.bootIdAfter = await awaitNewBoot(reboot, login, result.bootIdBefore);

  const health = planPhase("healthcheck", operation.planOf(server));
  const probing = { ...health, steps: [...health.steps, FIREWALL], ownSeconds: operation.spec.wallClockCapSeconds };
  const steps = await operation.run(server, login, probing);
  result.probes = probesIn(steps);
  return failureIn(steps) ?? (steps.length < probing.steps.length ? { message: "Not every probe was run." } : null);
}

/** Restarts a tenant's servers one at a time, in role order, and stops at the first that does not come back healthy. */
export function rebootTenant(slug: string, options: RebootOptions = {}): Promise<RebootResult> {
  return withTenantLock(slug, "reboot", options, async (session) => {
    const operation = await Operation.open("reboot", session, slug);
    refuseIfMoving(slug, operation.state);
    const [{ spec }, seconds] = [operation, options.waitSeconds ?? 600];
    const chosen = options.server === undefined ? spec.servers : [chooseServer(spec, options.server)];
    await operation.record({ event: "started", servers: chosen.map(({ label }) => label) });

    const servers: RebootedServer[] = [];
    let error: Failure | null = null;
    for (const server of chosen) {
      const result: RebootedServer = { label: server.label, status: "skipped", probes: [] };
      servers.push(result);
      if (error) continue;
      const progress = { type: "phase", server: server.label, phase: "reboot" } as const;
      session.emit({ ...progress, state: "started" });
      const failure = await rebootServer({ operation, server, seconds }, result).catch((cause) => ({
        message: session.signal?.aborted ? INTERRUPTED : operation.masked(messageOf(cause)),
      }));
      error = failure && { ...failure, server: server.label, phase: "reboot" };
      result.status = error ? "failed" : "ok";
      session.emit({ ...progress, state: result.status });
    }
    await operation.record({ event: "finished", status: error ? "failed" : "ok", error: error?.message });
    return { slug, ok: !error, servers, error };
  });
}
