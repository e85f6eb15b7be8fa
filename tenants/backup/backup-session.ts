import { randomBytes } from "node:crypto";
import type { Duplex } from "node:stream";
import { messageOf } from "../../core/errors";
import { LEASE_SECONDS, holdPhase, resumePhase } from "../../host/backup/phases";
import { type Survey, readSurvey, surveyPhase } from "../../host/backup/places";
import type { StepResult } from "../../host/report";
import type { Phase } from "../../host/steps";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { type Login, SshError } from "../../ssh/client";
import { factsOf, failedStep, runPhase } from "../../ssh/run-phase";
import { streamPhase } from "../../ssh/stream-phase";
import { stepFailure } from "../../state/journal";
import type { Operation } from "../shared/audited-operation";
import type { Session } from "../shared/session";
import { repositorySecrets } from "./repository-settings";
import type { Restic } from "./restic";

/** One backup or restore. */
export interface Transfer {
  operation: Operation;
  restic: Restic;
  /** A random id, in the names of this run's working files and holds on a server. */
  stamp: string;
}

export function transferOf(operation: Operation, restic: Restic): Transfer {
  operation.hide(repositorySecrets(restic.env));
  return { operation, restic, stamp: randomBytes(8).toString("hex") };
}

/** Why work was cut short. After an abort that is its reason, and not the lost connection that it caused. */
export function causeOf({ signal }: Session, error: unknown): string {
  return messageOf(signal?.aborted ? signal.reason : error);
}

const HEARTBEAT_MS = (LEASE_SECONDS / 8) * 1000;

/** A backup's or a restore's work on one server. Every step goes into the log, and one that fails is thrown. */
export class BackupSession {
  readonly label: string;
  private readonly operation: Operation;
  private readonly stamp: string;

  constructor(
    { operation, stamp }: Transfer,
    private readonly spec: TenantSpec,
    readonly server: ServerSpec,
    private readonly login: Login,
  ) {
    this.label = server.label;
    this.operation = operation;
    this.stamp = stamp;
  }

  async survey(): Promise<Survey> {
    return readSurvey(this.spec, this.server, factsOf(await this.run(surveyPhase(this.spec, this.server))));
  }

  run(phase: Phase): Promise<StepResult[]> {
    const { signal } = this.operation.session;
    signal?.throwIfAborted();
    return this.finish(phase, signal);
  }

  /** Like `run`, for cleaning up: without a signal it runs even after the operation was aborted. */
  finish(phase: Phase, signal?: AbortSignal): Promise<StepResult[]> {
    return this.settle(phase, runPhase(this.login, phase, { signal }));
  }

  stream(phase: Phase, wire: (data: Duplex) => void, signal?: AbortSignal): Promise<StepResult[]> {
    return this.settle(phase, streamPhase(this.login, phase, wire, signal));
  }

  /** Shows `work` as one line of progress. */
  async task<T>(name: string, work: () => Promise<T>): Promise<T> {
    const show = (state: "started" | "ok" | "failed"): void =>
      this.operation.session.emit({ type: "phase", state, server: this.label, phase: name });
    show("started");
    try {
      const result = await work();
      show("ok");
      return result;
    } catch (error) {
      show("failed");
      throw error;
    }
  }

  /**
   * Lets `work` stop or freeze services, and swap data. When it ends, or the server no longer hears from us, the
   * server itself undoes all of that but a committed swap.
   * @param ending What the progress calls that.
   */
  async holding<T>(work: () => Promise<T>, ending = "start again"): Promise<T> {
    const letGo = await this.hold();
    const resume = (): Promise<unknown> =>
      this.task(ending, () => letGo().then(() => this.finish(resumePhase(this.stamp))));
    let result: T;
    try {
      result = await work();
    } catch (error) {
      await resume().catch((cause: unknown) => {
        const selfHelp = ` ${this.label} clears up and lets its services go on by itself, ${LEASE_SECONDS} seconds after it last heard from us.`;
        this.operation.session.warn(messageOf(cause) + (cause instanceof SshError ? selfHelp : ""));
      });
      throw error;
    }
    await resume();
    return result;
  }

  /** Resolves once the hold is in force, with the way to end it. */
  private hold(): Promise<() => Promise<void>> {
    return new Promise((resolve, reject) => {
      let heartbeat: NodeJS.Timeout | undefined;
      const held = (data: Duplex): void => {
        heartbeat = setInterval(() => data.write("\n"), HEARTBEAT_MS);
        resolve(async () => {
          clearInterval(heartbeat);
          data.end();
          await ended;
        });
      };
      // A hold that breaks later fails the next step that relies on it.
      const ended = this.stream(holdPhase(this.stamp), (data) => void data.once("data", () => held(data)))
        .then(() => reject(new Error(`The hold on ${this.label} ended before it began.`)), reject)
        .finally(() => clearInterval(heartbeat));
    });
  }

  private async settle(phase: Phase, running: Promise<StepResult[]>): Promise<StepResult[]> {
    const { operation } = this;
    const steps = await operation.settle(this.server, phase, running);
    for (const warning of steps.flatMap((step) => step.warnings)) operation.session.warn(`${this.label}: ${warning}`);
    const failed = failedStep(steps);
    if (failed) throw new Error(operation.masked(`${this.label}: ${stepFailure(steps)}\n${failed.output}`.trim()));
    if (steps.length < phase.steps.length) throw new Error(`${this.label} broke off during "${phase.name}".`);
    return steps;
  }
}
