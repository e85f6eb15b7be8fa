import { openAnchoredLog } from "../../audit/anchored-log";
import type { AuditLog } from "../../audit/log";
import { redact, redactText } from "../../audit/redact";
import { InputError, messageOf } from "../../core/errors";
import { siblingsOf } from "../../host/firewall";
import { type Keyring, planOf } from "../../host/keyring";
import type { ServerPlan } from "../../host/plan";
import { type StepResult, unfinished } from "../../host/report";
import type { Phase, Step } from "../../host/steps";
import { secretsOf } from "../../spec/mask";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import type { Login } from "../../ssh/client";
import { runPhase } from "../../ssh/run-phase";
import { recordHelperScript } from "../../state/journal";
import type { TenantState } from "../stack/state";
import { type Session, tenantState } from "./session";

/** Work on a tenant that is already there, which goes on record under one name. */
export class Operation {
  private readonly secrets: string[] = [];

  private constructor(
    readonly name: string,
    readonly session: Session,
    readonly state: TenantState,
    readonly spec: TenantSpec,
    readonly keyring: Keyring,
    readonly log: AuditLog,
  ) {}

  static async open(name: string, session: Session, slug: string, known?: TenantState): Promise<Operation> {
    const state = known?.of(slug) ?? (await tenantState(session, slug));
    const { spec, keyring } = state;
    if (!spec || !keyring) {
      throw InputError.at("tenant", `${slug} was never built. Run \`hiveforge up\` with its spec first.`);
    }
    const log = await openAnchoredLog(slug, state.anchor, session.env, {
      secrets: keyring.values,
      database: session.database,
    });
    const operation = new Operation(name, session, state, spec, keyring, log);
    // After an edit that failed, the servers may still hold the secrets of the spec before it.
    operation.hide([...keyring.values, ...secretsOf(state.healthySpec ?? spec)]);
    return operation;
  }

  /** Keeps these out of the log and of errors. */
  hide(secrets: string[]): void {
    this.secrets.push(...secrets);
    this.log.addSecrets(secrets);
  }

  masked(text: string): string {
    return redactText(text, this.secrets);
  }

  async record(details: Record<string, unknown>): Promise<void> {
    await this.log.append({ kind: "operation", operation: this.name, ...details });
  }

  /**
   * Runs `work` between the operation's two records.
   * @param outcome What the second record says of a result.
   */
  async recorded<T>(
    details: object,
    work: () => Promise<T>,
    outcome: (result: T) => { status: "ok" | "failed" },
  ): Promise<T> {
    await this.record({ ...details, event: "started" });
    const finish = (ending: object): Promise<void> =>
      this.record({ ...details, event: "finished", ...ending }).catch((error: unknown) =>
        this.session.warn(messageOf(error)),
      );
    try {
      const result = await work();
      await finish(outcome(result));
      return result;
    } catch (error) {
      const message = this.masked(messageOf(error));
      await finish({ status: "failed", error: message });
      throw new Error(message);
    }
  }

  planOf(server: ServerSpec): ServerPlan {
    const siblings = siblingsOf(this.spec, server).flatMap(({ label }) => this.state.address(label) ?? []);
    const isSuspended = this.state.suspendedAt !== undefined;
    return { ...planOf(this.spec, server, this.keyring, siblings.sort()), isSuspended };
  }

  /** Runs a phase without the engine, and records its steps. */
  async run(server: ServerSpec, login: Login, phase: Phase): Promise<StepResult[]> {
    const running = runPhase(login, phase, { mode: "apply", signal: this.session.signal });
    return redact(await this.settle(server, phase, running), this.secrets);
  }

  /** Checks a phase over two connections at once, one of them for the steps that `isApart` picks. */
  async checkInTwo(
    server: ServerSpec,
    login: Login,
    phase: Phase,
    isApart: (step: Step) => boolean,
  ): Promise<StepResult[]> {
    const halves = [phase.steps.filter(isApart), phase.steps.filter((step) => !isApart(step))];
    const { signal } = this.session;
    const running = halves.map((steps) => runPhase(login, { ...phase, steps }, { mode: "check", signal }));
    // So that no connection outlives the check.
    await Promise.allSettled(running);
    const results = await Promise.all(running);
    const placeOf = ({ step }: StepResult): number => phase.steps.findIndex(({ id }) => id === step);
    const steps = results.flat().sort((a, b) => placeOf(a) - placeOf(b));
    await this.recordSteps(server, phase, steps);
    return redact(steps, this.secrets);
  }

  /** Records a phase's steps once they are known, or that they never will be. It answers them unmasked. */
  async settle(server: ServerSpec, phase: Phase, running: Promise<StepResult[]>): Promise<StepResult[]> {
    const steps = await running.catch(async (error: unknown) => {
      const output = `It is not known how far this got. ${messageOf(error)}`;
      const unknown = phase.steps.map(({ id }) => ({ ...unfinished(id), output }));
      await this.recordSteps(server, phase, unknown);
      throw error;
    });
    await this.recordSteps(server, phase, steps);
    return steps;
  }

  async recordSteps({ label }: ServerSpec, phase: Phase, steps: StepResult[]): Promise<void> {
    await recordHelperScript(this.log, { server: label, phase: this.name }, phase, steps);
  }
}
