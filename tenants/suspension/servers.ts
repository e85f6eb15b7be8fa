/** The part of a suspend and of a resume that runs on the servers, over SSH and without the engine. */
import { imagesIn } from "../../components/dynamic/releases";
import { INTERRUPTED, messageOf } from "../../core/errors";
import { planOf } from "../../host/keyring";
import { planPhase } from "../../host/phases";
import { deadlinePhase } from "../../host/phases/control";
import { ownImages } from "../../host/phases/release";
import * as phases from "../../host/phases/suspension";
import type { ServerPlan } from "../../host/plan";
import type { StepResult } from "../../host/report";
import type { Phase } from "../../host/steps";
import { holderOf, hostOf } from "../../spec/hostnames";
import { runs, servesHttps } from "../../spec/roles";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import type { Login } from "../../ssh/client";
import { factsOf, failedStep } from "../../ssh/run-phase";
import { stepFailure } from "../../state/journal";
import { loginTo } from "../logins";
import type { Operation } from "../shared/audited-operation";
import { probesIn } from "../shared/describe-tenant";
import { confirmLock } from "../shared/session";
import type { TenantState } from "../stack/state";
import type { Failure, ProbeResult } from "../types";

/** The servers that may serve a site. After a failed edit they are those of two specs, and some were never set up. */
function servingServers(state: TenantState): ServerSpec[] {
  const [healthy, latest] = [state.healthySpec?.servers ?? [], state.spec?.servers ?? []];
  const serving = [...healthy, ...latest].filter(({ role }) => servesHttps(role));
  return serving
    .filter((server) => server === serving.find(({ label }) => label === server.label))
    .filter(({ label }) => state.sshTarget(label) && state.auditEntry(label, "hardening"));
}

/** One call's work on a tenant's servers. A failure is noted, and the work that does not depend on it goes on. */
export class ServerWork {
  /** The first. */
  failure: Failure | null = null;
  /** By each server's label. */
  readonly probes = new Map<string, ProbeResult[]>();
  /** What the app runs after a resume, by service. */
  images?: Record<string, string>;
  /** Of the release that was left to this resume, if one was. */
  release?: "ok" | "failed";

  private readonly servers: ServerSpec[];
  /** The last healthy one, so that a failed edit is not applied. */
  private readonly spec: TenantSpec;
  private readonly logins = new Map<string, Promise<Login>>();
  private readonly released = new Set<ServerSpec>();
  /** The servers on which a phase could not be run to its end. */
  private readonly lost = new Set<string>();

  constructor(private readonly operation: Operation) {
    this.servers = servingServers(operation.state);
    this.spec = operation.state.healthySpec ?? operation.spec;
  }

  async suspend(): Promise<void> {
    await this.onEach(async (server) => {
      const { ok } = await this.run(server, phases.suspendPhase());
      // A failed edit may have changed the sites' names.
      return ok && (!this.operation.state.isHealthy || this.probe(server, true));
    });
  }

  /** Answers whether the notice has left every server. It does so even if the app turns out not to be healthy. */
  async resume(): Promise<boolean> {
    const deferred = new Set<ServerSpec>();
    const reached = await Promise.all(
      this.servers.map(async (server) => {
        const { ok, steps } = await this.run(server, phases.findDeferredPhase());
        if (factsOf(steps).deferred && this.hasApp(server)) deferred.add(server);
        return ok;
      }),
    );
    if (reached.includes(false)) return false;
    const isSuspended = this.operation.state.suspendedAt !== undefined;
    if (isSuspended) await this.releaseOn(this.servers.filter((server) => deferred.has(server)));

    const lifted: boolean[] = [];
    await this.onEach(async (server) => {
      const how = { awaitsAnswer: this.hasApp(server), isReleased: this.released.has(server) };
      const started = await this.run(server, phases.startAppPhase(how));
      const { ok } = await this.run(server, phases.liftNoticePhase());
      lifted.push(ok);
      return started.ok && ok && (!this.wasHealthy(server) || this.probe(server, false));
    });
    return !lifted.includes(false);
  }

  /** One server after the other, as in an `up`, so that a bad release goes no further than the first. */
  private async releaseOn(servers: readonly ServerSpec[]): Promise<void> {
    const { spec } = this;
    const registry = holderOf(spec, "registry");
    if (servers.length > 0 && registry && ownImages({ spec }).length > 0) {
      await this.run(registry, phases.liftNoticePhase(hostOf(spec, registry, "registry")));
    }
    for (const server of servers) {
      this.operation.session.note(`Releasing on ${server.label} what was applied while it was suspended.`);
      const { ok, steps } = await this.run(server, phases.deferredReleasePhase(this.planOf(server, false)));
      // Its first step has given the containers their restart policies back.
      if (steps.length > 1) this.released.add(server);
      this.release = ok ? "ok" : "failed";
      if (!ok) return;
    }
  }

  private async probe(server: ServerSpec, isSuspended: boolean): Promise<boolean> {
    const health = planPhase("healthcheck", this.planOf(server, isSuspended));
    const probes = [...health.steps, ...(!isSuspended && this.hasApp(server) ? [phases.APP_RUNNING] : [])];
    const { ok, steps } = await this.run(server, { ...health, steps: probes, ownSeconds: phases.START_SECONDS });
    this.probes.set(server.label, probesIn(steps));
    if (server.label === holderOf(this.spec, "app")?.label) this.images = imagesIn(steps);
    return ok;
  }

  private wasHealthy(server: ServerSpec): boolean {
    return (
      this.operation.state.healthySpec?.servers.some(
        ({ label, role }) => label === server.label && role === server.role,
      ) ?? false
    );
  }

  private hasApp(server: ServerSpec): boolean {
    return this.wasHealthy(server) && runs(server.role, "app");
  }

  private planOf(server: ServerSpec, isSuspended: boolean): ServerPlan {
    const { state, keyring } = this.operation;
    return { ...planOf(this.spec, server, state.keyringFor(this.spec) ?? keyring, []), isSuspended };
  }

  private async onEach(work: (server: ServerSpec) => Promise<boolean>): Promise<void> {
    const { session, name } = this.operation;
    await Promise.all(
      this.servers.map(async (server) => {
        const progress = { type: "phase", server: server.label, phase: name } as const;
        session.emit({ ...progress, state: "started" });
        session.emit({ ...progress, state: (await work(server)) ? "ok" : "failed" });
      }),
    );
  }

  private async run(server: ServerSpec, phase: Phase): Promise<{ ok: boolean; steps: StepResult[] }> {
    const { operation } = this;
    const { label } = server;
    const fail = (failure: Failure): void =>
      void (this.failure ??= { ...failure, server: label, phase: operation.name });
    if (this.lost.has(label)) return { ok: false, steps: [] };
    try {
      await confirmLock(operation.session.lock);
      const finding = this.logins.get(label) ?? loginTo(operation.state, server);
      this.logins.set(label, finding);
      const login = await finding;
      if (!phase.ownSeconds) await operation.run(server, login, deadlinePhase(this.spec.wallClockCapSeconds));
      const steps = await operation.run(server, login, phase);
      const failed = failedStep(steps);
      if (failed) fail({ message: `${stepFailure(steps)}`, step: failed.step, output: failed.output });
      else if (steps.length < phase.steps.length) throw new Error(`${label} broke off during "${phase.name}".`);
      return { ok: !failed, steps };
    } catch (error) {
      this.lost.add(label);
      fail({ message: operation.session.signal?.aborted ? INTERRUPTED : operation.masked(messageOf(error)) });
      return { ok: false, steps: [] };
    }
  }
}
