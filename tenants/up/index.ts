import { type Anchor, anchorAt, openAnchoredLog } from "../../audit/anchored-log";
import { rememberLogPath } from "../../audit/locate";
import { redact, redactText } from "../../audit/redact";
import { serverName, dynamicType } from "../../components/resource-names";
import { messageOf, throwIfAborted } from "../../core/errors";
import type { TenantStack } from "../../engine/stack";
import { type Defaulted, keepDefaults, withoutDefaults } from "../../spec/defaults";
import { movedNames } from "../../spec/hostnames";
import { secretsOf } from "../../spec/mask";
import type { TenantSpec } from "../../spec/types";
import { History } from "../../state/history";
import { BusyError } from "../../state/tenant-lock";
import { auditSummary, refuseMixedLog } from "../audit/verify";
import { withdrawnSecrets } from "../preview/withdrawn";
import { describeRun } from "../shared/describe-tenant";
import { restoreRecords } from "../shared/park-dns-records";
import { type Session, refuseIfShared, withoutPhases } from "../shared/session";
import { storedInput } from "../shared/stored-spec";
import { forgetRetiredKeys } from "../stack/ssh-key";
import type { TenantState } from "../stack/state";
import type { TenantResult } from "../types";
import { explainFailure } from "./explain-failure";
import { proveOperatorKey } from "./operator-key";
import { preflight } from "./preflight";
import { findVanished, reconcile } from "./reconcile";
import { type Ending, rollBack } from "./rollback";
import { type EngineFailure, runUp } from "./run-engine";
import { verifySites } from "./verify-sites";

export interface ConvergeOptions {
  /** Whether a failure is rolled back. @default true */
  rollback?: boolean;
  /**
   * Rolls nothing back after a failure that has a `retryAt`. The next run then keeps the servers, and the certificates
   * that they already have, where building them anew would spend more of the limit. They are billed meanwhile.
   * @default false
   */
  keepIfRateLimited?: boolean;
  /** The labels of the servers that this run may replace, destroying their disks. */
  allowReplace?: readonly string[];
  /** Lets the tenant that holds the slug take a new name or base domain. */
  rename?: boolean;
  /** Runs every phase again, to put right what has drifted. */
  repair?: boolean;
  /** The operator's private key, as text. The run proves that it logs in to each created server. */
  operatorKey?: string;
  /**
   * Whether a new or changed `expiresAt` in the past is refused. A caller that checked it when it took the order, and
   * may run it much later, turns this off.
   * @default true
   */
  checkExpiry?: boolean;
  /** Given the spec that the tenant has, if it exists, once its lock is held. If this throws, nothing is changed. */
  precondition?(stored: TenantSpec | undefined): void;
}

export interface ConvergeRun extends ConvergeOptions {
  /** The keys that the spec leaves out. @default those that the stored spec did */
  defaulted?: Defaulted;
}

/** The cloud's firewall keeps the old SSH port until the move is confirmed, which takes one more pass to close. */
async function closeOldSshPorts(
  session: Session,
  stack: TenantStack,
  spec: TenantSpec,
  state: TenantState,
): Promise<TenantState> {
  const isOpen = (label: string): boolean =>
    (state.dynamic("SshPorts", serverName(`${state.name}`, label))?.ports.length ?? 0) > 1;
  if (!spec.servers.some(({ label, ssh }) => !ssh && isOpen(label))) return state;
  session.note("Closing the old SSH port in the cloud's firewall.");
  const error = await runUp(withoutPhases(session), stack, spec, state.name);
  if (error) {
    session.warn(`The old SSH port is still open in the cloud's firewall; the next \`up\` closes it. ${error.message}`);
  }
  return stack.read();
}

/** A run that fails may add no audit entry, and a machine with the log as it was before could then fork the chain. */
async function anchorStack(stack: TenantStack, anchor: Anchor): Promise<void> {
  await stack.edit(({ resources = [] }) => {
    const charter = resources.find(({ type }) => type === dynamicType("Charter"));
    if (charter?.outputs) charter.outputs.anchor = anchor;
  });
}

/** Makes a tenant match its spec. The caller holds its lock. */
export async function converge(
  session: Session,
  given: TenantSpec,
  options: ConvergeRun,
  known?: TenantStack,
): Promise<TenantResult> {
  const { env, backend } = session;
  const allowReplace = options.allowReplace ?? [];
  const stack = known ?? (await backend.find(given.slug)) ?? (await backend.newStack(given.slug));
  const before = await stack.read();
  refuseIfShared(stack, before);
  options.precondition?.(storedInput(before));
  const defaulted = options.defaulted ?? before.defaulted;
  const spec = keepDefaults(given, defaulted, before.builtPlacement?.servers ?? []);
  const intentions = { allowReplace, rename: options.rename ?? false, checkExpiry: options.checkExpiry };
  const { zone } = await preflight(spec, before, intentions, env, session.signal);
  await backend.requirePlugins(spec);
  const vanished = await findVanished(session, spec, before, allowReplace);
  const secrets = [...secretsOf(spec), ...(before.keyring?.values ?? [])];
  const log = await openAnchoredLog(spec.slug, before.anchor, env, { secrets, database: session.database });
  await refuseMixedLog(log, false);
  throwIfAborted(session.signal);
  const started = await log.append({ kind: "run", event: "started", took_over: session.lock?.predecessor?.run });
  if (env.HIVEFORGE_AUDIT_LOG) rememberLogPath(spec.slug, log.path, env);

  for (const { name, from, to } of before.healthySpec ? movedNames(before.healthySpec, spec) : []) {
    session.warn(`${name} moves from the server ${from} to ${to}, which does not have its data.`);
  }
  withdrawnSecrets(spec, before).forEach(session.warn);
  let failure: EngineFailure | undefined;
  try {
    await reconcile(session, stack, before, spec, vanished, options.repair ?? false);
    await stack.configure(withoutDefaults({ spec, defaulted }, before.spec?.servers ?? []), allowReplace, zone);
    failure = await runUp(session, stack, spec, before.name);
  } catch (error) {
    // The engine changed nothing for us, and what it is doing for someone else is not ours to roll back.
    await log.append({
      kind: "run",
      event: error instanceof BusyError ? "refused" : "abandoned",
      error: messageOf(error),
    });
    throw error;
  }

  let after = await stack.read();
  secrets.push(...(after.keyring?.values ?? []));
  log.addSecrets(secrets);
  if (failure) await restoreRecords(session, after);
  if (!failure && after.retiredKeys.length > 0) {
    await forgetRetiredKeys(stack, after).catch((cause: unknown) => session.warn(messageOf(cause)));
  }
  if (!failure) after = await closeOldSshPorts(session, stack, spec, after);
  if (!failure && options.operatorKey) failure = await proveOperatorKey(spec, after, options.operatorKey);
  const soFar = (): Promise<History | undefined> => History.since(log, started.seq).catch(() => undefined);
  failure ??= await verifySites(session, log, { spec, state: after }, await soFar());
  const error = failure ? await explainFailure(session, log, started.seq, after, failure) : null;
  const history = await soFar();
  const isWaiting = error?.retryAt !== undefined && options.keepIfRateLimited === true;
  const { isSpent, ...ending }: Ending = error
    ? await rollBack(session, stack, { before, after, log, history }, !isWaiting && (options.rollback ?? true))
    : { status: "ACTIVE", leftovers: [] };

  await log
    .append({ kind: "run", event: "finished", ...ending, error: error?.message, retry_at: error?.retryAt })
    .then(async (head) => {
      // No sooner: a tenant with neither a stack nor this record would be taken to live in another backend.
      if (isSpent) await stack.remove();
      else if (error && stack.exists) await anchorStack(stack, anchorAt(log, head));
    })
    .catch((cause: unknown) => session.warn(messageOf(cause)));
  return {
    status: ending.status,
    ...describeRun(spec, after, history),
    stack: stack.exists ? stack.shortName : undefined,
    error: redact(error, secrets),
    leftovers: ending.leftovers,
    warnings: session.warnings.map((warning) => redactText(warning, secrets)),
    audit: await auditSummary(log),
  };
}
