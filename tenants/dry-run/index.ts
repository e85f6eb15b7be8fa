import { randomUUID } from "node:crypto";
import { settleAuditKey } from "../../audit/key";
import { openTenantLog } from "../../audit/locate";
import type { AuditLog } from "../../audit/log";
import { auditSummary, refuseMixedLog } from "../../audit/summary";
import { CheckedSpec } from "../../components/accepted-spec";
import { COMMAND_TYPE, DEFAULT_TENANT_NAME, phaseName } from "../../components/resource-names";
import { Tenant } from "../../components/tenant";
import { INTERRUPTED, refuseAny, throwIfAborted } from "../../core/errors";
import { Database } from "../../database/database";
import { type StoredResource, contentsOf } from "../../engine/checkpoint";
import { type MockedResource, type MockedResult, underOwnMocks } from "../../engine/sdk-internals";
import { phasesOf } from "../../host/phases";
import { formatReport, unfinished } from "../../host/report";
import type { Phase } from "../../host/steps";
import { expiryProblems } from "../../spec/expiry";
import { secretsOf } from "../../spec/mask";
import { noticesOf } from "../../spec/notices";
import type { TenantSpec } from "../../spec/types";
import { catchUp, emptyHistory, failureOfLastRun } from "../../state/history";
import { recordIntent, recordOutcome, stepFailure } from "../../state/journal";
import { describeRun } from "../shared/describe-tenant";
import { type Session, progressOf } from "../shared/session";
import { TenantState } from "../stack/state";
import type { CommonOptions, TenantResult } from "../types";
import { checkSpec } from "../up/check-spec";
import { dryRunWarnings } from "../up/enrollment-checks";
import type { UpOptions } from "../up/options";
import type { FakeExecutor } from "./fake-executor";
import { MOCK_HOST_KEY, mockCall, mockOutputs } from "./mock-outputs";

/** Plays Commands through the executor. Neither hooks nor dynamic providers run under mocks, so it keeps the log too. */
class Player {
  private hasFailed = false;
  wasInterrupted = false;
  /** An error of our own. Thrown into the mock monitor, it would come back as an unhandled rejection. */
  crash: unknown;

  constructor(
    private readonly executor: FakeExecutor,
    private readonly log: AuditLog,
    private readonly run: string,
    private readonly emit: Session["emit"],
    private readonly signal?: AbortSignal,
  ) {}

  /** Once a phase has failed, or the signal has aborted, no other starts. */
  async play(server: string, phase: Phase): Promise<void> {
    this.wasInterrupted ||= this.signal?.aborted === true;
    if (this.hasFailed || this.wasInterrupted) return;
    try {
      this.log.addSecrets(phase.secrets.map((secret) => secret.reveal()));
      this.emit({ type: "phase", state: "started", server, phase: phase.name });
      await recordIntent(this.log, server, phase);
      const steps = this.executor.run(server, phase);
      const error = stepFailure(steps);
      this.hasFailed ||= error !== undefined;
      await recordOutcome(this.log, { server, phase: phase.name, steps, error, run: this.run });
      this.emit({ type: "phase", state: error ? "failed" : "ok", server, phase: phase.name });
    } catch (error) {
      this.hasFailed = true;
      this.crash ??= error;
    }
  }
}

/** All that the program needs of a Command's output. The result comes from the history. */
const HOST_KEY_REPORT = formatReport([
  { ...unfinished("mock"), status: "ok", exitCode: 0, facts: { hostKey: MOCK_HOST_KEY } },
]);

/** Declares the same Tenant as a real run does, to Pulumi's mock monitor. */
async function declareToMocks(spec: TenantSpec, player: Player): Promise<TenantState> {
  const resources: StoredResource[] = [];
  const labels = new Map(
    spec.servers.flatMap((server) =>
      phasesOf(server).map((phase) => [phaseName(DEFAULT_TENANT_NAME, server.label, phase), server.label]),
    ),
  );
  const newResource = async (args: MockedResource): Promise<MockedResult> => {
    const id = `${resources.length + 1}`;
    const state = { ...args.inputs, ...mockOutputs(args, resources.length) };
    const phase = args.type === COMMAND_TYPE ? tenant.plannedPhases.get(args.name) : undefined;
    const { type, name } = args;
    if (phase) await player.play(`${labels.get(name)}`, phase);
    else resources.push({ urn: `urn:pulumi:dry-run::hiveforge::${type}::${name}`, type, id, outputs: state });
    return { id, state: phase ? { ...state, stdout: HOST_KEY_REPORT } : state };
  };
  const tenant: Tenant = underOwnMocks(
    { newResource, call: mockCall },
    () => new Tenant(DEFAULT_TENANT_NAME, new CheckedSpec({ spec, defaulted: {} })),
  );
  await new Promise((resolve) => tenant.audit.apply(resolve));
  return new TenantState(contentsOf({ deployment: { resources } }));
}

export async function dryRun(
  spec: TenantSpec,
  executor: FakeExecutor,
  options: CommonOptions & UpOptions,
  parserWarnings?: string[],
): Promise<TenantResult> {
  // A dry run plays every tenant as a new one.
  if (options.checkExpiry !== false) refuseAny(expiryProblems(undefined, spec.expiresAt));
  const warnings = checkSpec({ spec, warnings: parserWarnings }, options);
  const run = randomUUID();
  const progress = progressOf({ ...options, slug: spec.slug }, run);
  [...warnings, ...noticesOf(spec)].forEach(progress.warn);
  throwIfAborted(options.signal);
  const env = options.env ?? process.env;
  (await dryRunWarnings(spec, env)).forEach(progress.warn);
  const database = Database.of(env, { connections: 1 });
  if (database) await settleAuditKey(database, env);
  const log = openTenantLog(spec.slug, env, { run, dryRun: true, secrets: secretsOf(spec), database });
  await refuseMixedLog(log);
  const started = await log.append({ kind: "run", event: "started" });
  const player = new Player(executor, log, run, progress.emit, options.signal);
  const state = await declareToMocks(spec, player);
  if (player.crash !== undefined) throw player.crash;

  const history = await catchUp({ ...emptyHistory(), head: started }, log, run);
  const error = failureOfLastRun(history) ?? (player.wasInterrupted ? { message: INTERRUPTED } : null);
  const status = !error ? "ACTIVE" : options.rollback === false ? "FAILED" : "ROLLED_BACK";
  await log.append({ kind: "run", event: "finished", status, error: error?.message });
  return {
    status,
    ...describeRun(spec, state, history),
    error,
    leftovers: [],
    warnings: progress.warnings,
    audit: await auditSummary(log),
  };
}
