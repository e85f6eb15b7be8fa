import * as pulumi from "@pulumi/pulumi";
import { describeRecords, waitForRecords } from "../../clouds/dns/name-servers";
import { messageOf } from "../../core/errors";
import type { KeyPair } from "../../core/key-pair";
import { pause, poll } from "../../core/retry";
import * as helpers from "../../host/phases/control";
import { type StepResult, parseReport } from "../../host/report";
import type { Phase } from "../../host/steps";
import type { DnsRecord } from "../../spec/dns-record";
import type { LocalImage } from "../../spec/types";
import type { ExecuteOptions, Login } from "../../ssh/client";
import { factsOf, failedStep, runPhase } from "../../ssh/run-phase";
import { recordHelperScript, recordIntent, recordOutcome, stepFailure } from "../../state/journal";
import type { FirstContact } from "../server-enrollment";
import type { TenantContext } from "../tenant-context";
import { sendLocalImages } from "./local-images";
import type { TimeLimit } from "./time-limit";
import type { UnloggedResults } from "./unlogged-results";

export interface KeyRotation {
  publicKey: string;
  retired: readonly KeyPair[];
}

/** What a Command is about to run, known once its inputs are. */
export interface PhaseRun {
  phase: Phase;
  login: Login;
  /** Why no login works, if none does. It only matters if the phase has to run. */
  loginError?: string;
  /** Throws unless the machine is the one that enrolled. */
  verify?: FirstContact["verify"];
  /** The login that this phase moves sshd to, if it comes in by another. */
  movesTo?: Login;
  /** Only while the server may accept a retired key in the place of the login's. */
  rotation?: KeyRotation;
  /** What must be served before it starts. */
  records?: DnsRecord[];
  /** What the server must have been sent before it starts. */
  localImages?: LocalImage[];
  secrets: string[];
}

/** A plan change reboots the server just before the health check. */
const WAIT_FOR_SSHD = { patienceMs: 60_000 };
const CONFIRM_INTERVAL_MS = 1000;
/** A server counts in whole seconds. */
const DEADLINE_PRECISION_MS = 1000;
/** Cloudflare publishes a record within seconds. */
const UNCHECKED_DNS_WAIT_MS = 15_000;

/**
 * Does, from resource hooks, what a Command cannot: records its intent and its failure, tells the server its deadline,
 * finishes a rotation of the SSH key, waits for DNS, and logs in by sshd's new port while the old one is still open.
 */
export class PhaseHooks {
  /** The phases that this run has started. */
  readonly started = new Set<string>();
  /** The deadline that the server was last told, by this machine's clock. */
  private toldDeadline = 0;
  private hasNewKey = false;
  private confirming?: { stop: AbortController; done: Promise<void> };

  constructor(
    private readonly context: TenantContext,
    private readonly server: string,
    private readonly cap: TimeLimit,
    private readonly unlogged: UnloggedResults,
  ) {}

  hooks(name: string, phaseRun: () => PhaseRun): pulumi.ResourceHookBinding {
    const onError = async ({ errors }: pulumi.ErrorHookArgs): Promise<boolean> => {
      await this.failed(phaseRun().phase, errors[0] ?? "The command failed.");
      return false;
    };
    return {
      beforeCreate: [new pulumi.ResourceHook(`${name}-before`, () => this.before(phaseRun()))],
      afterCreate: [new pulumi.ResourceHook(`${name}-after`, (args) => this.passed(phaseRun().phase, args))],
      onError: [new pulumi.ErrorHook(`${name}-failed`, onError)],
    };
  }

  private async before(phaseRun: PhaseRun): Promise<void> {
    const { phase, login, loginError, movesTo, rotation, records, localImages, secrets } = phaseRun;
    const log = this.context.log();
    log.addSecrets(secrets);
    await recordIntent(log, this.server, phase);
    this.started.add(phase.name);
    try {
      if (loginError) throw new Error(loginError);
      // The first boot is still upgrading, and may restart sshd at any moment.
      await phaseRun.verify?.(
        async () => factsOf(await this.runHelper(phase, login, helpers.enrollmentPhase(), WAIT_FOR_SSHD)).nodeId,
      );
      if (phase.name === "ready") return;
      if (rotation && !this.hasNewKey) await this.rotateKey(phase, login, rotation);
      if (records) await this.waitForDns(records);
      if (localImages) await sendLocalImages(login, localImages, (script, steps) => this.settle(phase, script, steps));
      if (this.cap.secondsLeft === 0) throw new Error(`The cap of ${this.cap.seconds} s ran out before this phase.`);
      await this.tellDeadline(phase, login);
    } catch (error) {
      await this.failed(phase, messageOf(error));
      throw error;
    }
    if (movesTo) {
      const stop = new AbortController();
      // If the new port is never confirmed, the phase itself reports that and undoes the move.
      this.confirming = { stop, done: this.confirmPort(phase, login, movesTo, stop.signal).catch(() => undefined) };
    }
  }

  /** Until the last server is ready the cap has not started, so the deadline moves. */
  private async tellDeadline(during: Phase, login: Login): Promise<void> {
    const { endsAt, secondsLeft } = this.cap;
    if (Math.abs(endsAt - this.toldDeadline) < DEADLINE_PRECISION_MS) return;
    await this.runHelper(during, login, helpers.deadlinePhase(secondsLeft), WAIT_FOR_SSHD);
    this.toldDeadline = endsAt;
  }

  private async runHelper(during: Phase, login: Login, script: Phase, options: ExecuteOptions): Promise<StepResult[]> {
    return this.settle(during, script, await runPhase(login, script, options));
  }

  private async settle(during: Phase, script: Phase, steps: StepResult[]): Promise<StepResult[]> {
    await recordHelperScript(this.context.log(), { server: this.server, phase: during.name }, script, steps);
    const failed = failedStep(steps);
    if (failed) throw new Error(`${failed.step} failed: ${failed.output}`);
    return steps;
  }

  /** The old keys go over a connection that came in by the new one, so one of them works at every moment. */
  private async rotateKey(during: Phase, login: Login, { publicKey, retired }: KeyRotation): Promise<void> {
    const otherKeys = retired.map(({ privateKey }) => privateKey);
    await this.runHelper(during, { ...login, otherKeys }, helpers.addKeyPhase(publicKey), WAIT_FOR_SSHD);
    await this.runHelper(during, login, helpers.revokeKeysPhase(retired.map((key) => key.publicKey)), WAIT_FOR_SSHD);
    this.hasNewKey = true;
  }

  private async confirmPort(during: Phase, oldLogin: Login, newLogin: Login, signal: AbortSignal): Promise<void> {
    // Trying the new login before it exists would look like an attack to sshd and to the owner's fail2ban.
    await this.runHelper(during, oldLogin, helpers.awaitMovePhase(), { signal });
    // Not cut short by the signal: the confirmation that ends the phase must still reach the log.
    const confirm = (): Promise<StepResult[]> =>
      this.runHelper(during, newLogin, helpers.confirmPhase(newLogin.port), {}).catch(() => []);
    const isConfirmed = async (): Promise<boolean> => (await confirm()).some(({ status }) => status === "changed");
    await poll(isConfirmed, { delayMs: CONFIRM_INTERVAL_MS, signal });
  }

  private async stopConfirming(): Promise<void> {
    this.confirming?.stop.abort();
    await this.confirming?.done;
    this.confirming = undefined;
  }

  private async waitForDns(records: DnsRecord[]): Promise<void> {
    const { baseDomain, dns } = this.context.publicSpec;
    const giveUpAt = Date.now() + this.cap.secondsLeft * 1000;
    const { missing, asked } = await waitForRecords(baseDomain, records, () => Date.now() < giveUpAt);
    if (missing.length > 0) {
      const advice = dns === "manual" ? "Make them" : `Check that ${baseDomain} is delegated to Cloudflare`;
      throw new Error(
        `The cap of ${this.cap.seconds} s ran out while the zone's name servers did not serve these records. ` +
          `${advice}, and run again.\n${describeRecords(missing)}`,
      );
    }
    if (!asked) {
      await pulumi.log.warn(`No name server of ${baseDomain} can be asked from here, so its records are not checked.`);
      await pause(UNCHECKED_DNS_WAIT_MS);
    }
  }

  private async passed(phase: Phase, { id, newOutputs }: pulumi.ResourceHookArgs): Promise<void> {
    // Its last step has set the deadline.
    if (phase.name === "ready") this.toldDeadline = Date.now() + this.cap.seconds * 1000;
    await this.stopConfirming();
    const stdout = await new Promise<string>((resolve) => pulumi.output(newOutputs?.stdout).apply(resolve));
    const steps = parseReport(stdout ?? "");
    await this.unlogged.passed({ server: this.server, phase: phase.name, execution: id, steps });
  }

  private async failed(phase: Phase, message: string): Promise<void> {
    await this.stopConfirming();
    const steps = parseReport(message);
    const error = stepFailure(steps) ?? message.slice(-2000);
    await recordOutcome(this.context.log(), { server: this.server, phase: phase.name, steps, error });
    await this.unlogged.failed();
  }
}
