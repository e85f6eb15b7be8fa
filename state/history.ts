/* The part of a tenant's record that comes from its audit log. Only log records whose signatures hold get into it. */
import { ORIGIN, follows, headOf } from "../audit/chain";
import type { AuditLog, AuditRecord, CommandFields, Head, PhaseFields } from "../audit/log";
import type { StepResult } from "../host/report";
import { newLabel } from "../spec/move";
import type { Failure, Leftover, PhaseResult } from "./results";

/** The start or the end of a run or of a destroy. */
export interface RunEvent {
  kind: "run" | "destroy";
  run: string;
  /** Only at an end, as are the fields below. */
  status?: string;
  error?: string;
  retryAt?: string;
  leftovers?: Leftover[];
}

interface StartedPhase extends PhaseResult {
  server: string;
  /** The command of the step that failed. */
  failedCommand?: string;
  error?: string;
}

export interface ServerHistory {
  label: string;
  /** The steps of each phase that passed the last time that it ran. */
  passed: Record<string, StepResult[] | undefined>;
  /** The one port on which sshd was proved to listen. Absent if anything since may have moved it. */
  sshPort?: number;
  /** The host key that the last first boot reported, even if that boot failed. */
  hostKey?: string;
  /** The number of the log record at which the phase `services` last began. */
  servicesBegunAt?: number;
}

export interface History {
  /** The newest log record that has been read. */
  head: Head;
  /** The id of the run that wrote it. */
  run?: string;
  /** From the log record of this number on, none is missing. */
  completeFrom: number;
  /** Of the last run or destroy that did anything. */
  lastEvent?: RunEvent;
  /** What `lastEvent` was before the last run started, in case that run is refused. */
  eventBeforeRun?: RunEvent;
  /** Whether the last run has started and not ended. */
  isRunning: boolean;
  /** The phases of the last run, in the order of their last news. One that passed has its steps in `servers`. */
  phases: StartedPhase[];
  servers: ServerHistory[];
  /** A suspend or a resume that has not ended well, until another does or a run's probes find the tenant suspended. */
  unfinished?: { operation: string; error?: string };
  /** The backup repositories that a backup or a restore has used. */
  repositories: string[];
  /** The keys of the spec that the API has changed since a file was last applied. */
  apiEdits?: { key: string; actor: string; at: string }[];
}

export function emptyHistory(): History {
  return { head: ORIGIN, completeFrom: 0, isRunning: false, phases: [], servers: [], repositories: [] };
}

export function serverIn(history: History, label: string): ServerHistory | undefined {
  return history.servers.find((server) => server.label === label);
}

/** A phase as the last run left it, if that run started it. */
export function phaseOfLastRun(history: History, label: string, phase: string): PhaseResult | undefined {
  const found = history.phases.find(({ server, name }) => server === label && name === phase);
  if (!found) return undefined;
  const { name, status, durationMs, steps } = found;
  return { name, status, durationMs, steps: (status === "ok" && serverIn(history, label)?.passed[name]) || steps };
}

/** The first phase of the last run that failed, and has not been started again. */
export function failureOfLastRun(history: History): Failure | undefined {
  const failed = history.phases.find(({ status }) => status === "failed");
  if (!failed) return undefined;
  const step = failed.steps.find(({ status }) => status === "failed");
  const evidence = step && { step: step.step, command: failed.failedCommand, output: step.output };
  return { message: `${failed.error}`, server: failed.server, phase: failed.name, ...evidence };
}

/**
 * Adds to `history` what the log has gained since its head.
 * @param onlyRun For the log of dry runs, to which several may be writing at once.
 */
export async function catchUp(history: History, log: AuditLog, onlyRun?: string): Promise<History> {
  for await (const record of log.signedRecords(history.head.seq)) {
    if (!follows(record, history.head)) noteGap(history, record.seq);
    history.head = headOf(record);
    if (onlyRun === undefined || record.run === onlyRun) add(history, record);
  }
  return history;
}

/** The missing records may have moved sshd or replaced a server. */
function noteGap(history: History, nextSeq: number): void {
  history.completeFrom = nextSeq;
  for (const server of history.servers) server.sshPort = server.hostKey = undefined;
}

function add(history: History, record: AuditRecord): void {
  const { kind, repository, status } = record;
  history.run = record.run;
  if (kind === "run" || kind === "destroy") addRunEvent(history, kind, record);
  if (kind === "run" || kind === "destroy") addEdits(history, record);
  if (kind === "operation") addOperation(history, record);
  if (kind === "operation" && record.operation === "move") addMove(history, record);
  if (kind === "intent") addIntent(history, record);
  if (kind === "command") addStep(history, record as AuditRecord & CommandFields);
  if (kind === "phase") addPhaseEnd(history, record as AuditRecord & PhaseFields);
  if (typeof repository === "string" && status === "ok" && !history.repositories.includes(repository)) {
    history.repositories.push(repository);
  }
}

function addRunEvent(history: History, kind: RunEvent["kind"], record: AuditRecord): void {
  const { run, event, status, error, retry_at: retryAt, leftovers } = record;
  if (kind === "destroy") for (const server of history.servers) server.sshPort = undefined;
  else history.isRunning = event === "started";
  if (history.isRunning && kind === "run") [history.phases, history.eventBeforeRun] = [[], history.lastEvent];
  const wasProbed = history.phases.some(({ name }) => name === "healthcheck");
  if (status === "SUSPENDED" && wasProbed) history.unfinished = undefined;
  if (event !== "refused") history.lastEvent = { kind, run, status, error, retryAt, leftovers } as RunEvent;
  else if (history.lastEvent?.run === run) history.lastEvent = history.eventBeforeRun;
}

function addEdits(history: History, { source, status, edited, actor, ts: at }: AuditRecord): void {
  if (source === "file" || status === "DESTROYED") history.apiEdits = undefined;
  if (!Array.isArray(edited)) return;
  const others = history.apiEdits?.filter(({ key }) => !edited.includes(key)) ?? [];
  history.apiEdits = [...others, ...(edited as string[]).map((key) => ({ key, actor, at }))];
}

function addOperation(history: History, { operation, status, error }: AuditRecord): void {
  if (operation !== "suspend" && operation !== "resume") return;
  history.unfinished = status === "ok" ? undefined : { operation, error: error as string | undefined };
}

/** At a move's commit, what is known of each new server takes the place of what was known of the old one. */
function addMove(history: History, { event, servers }: AuditRecord): void {
  if (event !== "committed" && event !== "abandoned") return;
  for (const label of servers as string[]) {
    const incoming = serverIn(history, newLabel(label));
    if (!incoming) continue;
    const gone = event === "committed" ? label : incoming.label;
    // The stack has no `tls` of the new server until the move ends. What the old one reported of the domains still holds.
    if (event === "committed") incoming.passed.tls ??= serverIn(history, label)?.passed.tls;
    history.servers = history.servers.filter((server) => server.label !== gone);
    history.phases = history.phases.filter(({ server }) => server !== gone);
    for (const phase of history.phases) if (phase.server === incoming.label) phase.server = label;
    incoming.label = label;
  }
}

function serverOf(history: History, label: string): ServerHistory {
  const server = serverIn(history, label) ?? { label, passed: {} };
  if (!history.servers.includes(server)) history.servers.push(server);
  return server;
}

function startedPhase(history: History, { server, phase }: AuditRecord): StartedPhase | undefined {
  return history.phases.find((each) => each.server === server && each.name === phase);
}

function moveToEnd(history: History, phase: StartedPhase): void {
  const others = history.phases.filter(({ server, name }) => server !== phase.server || name !== phase.name);
  history.phases = [...others, phase];
}

function addIntent(history: History, record: AuditRecord): void {
  const [server, name] = [serverOf(history, `${record.server}`), `${record.phase}`];
  server.passed[name] = undefined;
  if (name === "ready") Object.assign(server, { passed: {}, hostKey: undefined });
  if (name === "ready" || name === "hardening") server.sshPort = undefined;
  if (name === "services") server.servicesBegunAt = record.seq;
  moveToEnd(history, { server: server.label, name, status: "pending", durationMs: 0, steps: [] });
}

function addStep(history: History, record: AuditRecord & CommandFields): void {
  const facts = (record.facts ?? {}) as StepResult["facts"];
  const server = serverOf(history, record.server);
  if (facts.sshPort !== undefined) server.sshPort = Number(facts.sshPort);
  if (facts.hostKey !== undefined && record.phase === "ready") server.hostKey = facts.hostKey;
  const phase = startedPhase(history, record);
  // A helper script, such as the one that sets the deadline, is recorded under a phase but is no step of it.
  if (!phase || record.errand) return;
  if (record.exit_code !== 0) phase.failedCommand ??= record.command;
  phase.steps.push({
    step: record.step,
    status: record.exit_code !== 0 ? "failed" : record.changed ? "changed" : "ok",
    exitCode: record.exit_code,
    durationMs: record.duration_ms,
    output: record.output,
    facts,
    warnings: (record.warnings ?? []) as string[],
  });
}

function addPhaseEnd(history: History, record: AuditRecord & PhaseFields): void {
  const phase = startedPhase(history, record);
  if (!phase) return;
  const { status, duration_ms: durationMs, error } = record;
  if (status === "ok" && phase.status !== "ok") serverOf(history, phase.server).passed[phase.name] = phase.steps;
  moveToEnd(history, { ...phase, status, durationMs, error, steps: status === "ok" ? [] : phase.steps });
}
