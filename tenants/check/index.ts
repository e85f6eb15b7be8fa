import { AuditError } from "../../audit/errors";
import { redact } from "../../audit/redact";
import { unfinishedMove } from "../../spec/move";
import type { Role } from "../../spec/roles";
import type { ServerSpec } from "../../spec/types";
import { factsOf } from "../../ssh/run-phase";
import { emptyHistory } from "../../state/history";
import { type DomainResult, stateIn } from "../domains";
import { loginTo } from "../logins";
import { Operation } from "../shared/audited-operation";
import { describeRun } from "../shared/describe-tenant";
import { type Session, runOwner, updateRecord, withSession } from "../shared/session";
import { storedRecords } from "../stack/dns-records";
import type { TenantState } from "../stack/state";
import type { CommonOptions } from "../types";
import {
  type Finding,
  type ServerReport,
  checkPhase,
  inUseFinding,
  obstacleFinding,
  reportOf,
  sparesTheFirewall,
} from "./findings";
import { nameFindings } from "./names";

export interface CheckedServer extends Omit<ServerReport, "findings"> {
  label: string;
  role: Role;
}

export interface CheckResult {
  slug: string;
  /** Whether there is no finding. */
  ok: boolean;
  servers: CheckedServer[];
  findings: Finding[];
  /** The customer's own domains, as their server sees them now. One that is waiting is no finding. */
  domains?: DomainResult[];
}

type Checked = ServerReport & { facts?: Record<string, string> };

async function checkServer(operation: Operation, server: ServerSpec): Promise<Checked> {
  const { spec, state, session, keyring } = operation;
  const phase = checkPhase(operation.planOf(server));
  try {
    const steps = await operation.checkInTwo(server, await loginTo(state, server), phase, sparesTheFirewall);
    return { ...reportOf(spec.slug, server, phase, steps), facts: factsOf(steps) };
  } catch (error) {
    session.signal?.throwIfAborted();
    if (error instanceof AuditError) throw error;
    return { probes: [], notes: [], findings: [redact(obstacleFinding(server, error), keyring.values)] };
  }
}

type CheckedServers = Pick<CheckResult, "servers" | "findings" | "domains">;

function unfinished({ spec, state }: Operation): Finding[] {
  if (state.move)
    return [{ kind: "unfinished", detail: "A move was cut short.", fix: unfinishedMove(spec.slug, state.move) }];
  const detail = "The last run did not finish. The servers are held against the spec that it tried.";
  return state.isHealthy ? [] : [{ kind: "unfinished", detail, fix: "Run `hiveforge up FILE`." }];
}

/** A backup stops containers and a reboot whole servers, so what is seen during another run means nothing. */
async function whileInUse(slug: string, { env, database }: Session): Promise<CheckedServers | undefined> {
  const owner = await runOwner(slug, env, database);
  return owner ? { servers: [], findings: [inUseFinding(slug, owner)] } : undefined;
}

async function checkServers(operation: Operation): Promise<CheckedServers> {
  const { spec, state, session } = operation;
  // Only an unfinished run leaves a server unbuilt, and that is a finding by itself.
  const built = spec.servers.filter(({ label }) => state.isHealthy || state.sshTarget(label));
  const checking = Promise.all(
    built.map(async (server) => ({
      label: server.label,
      role: server.role,
      ...(await checkServer(operation, server)),
    })),
  );
  // Until a run or a move has ended, the stack's records are not those of the zone.
  const [reports, inDns] = await Promise.all([
    checking,
    state.isHealthy ? nameFindings(spec, storedRecords(state), session.env) : [],
  ]);
  const findings = [...unfinished(operation), ...reports.flatMap((report) => report.findings), ...inDns];
  // A check takes no lock, so a run may have begun since.
  const overtaken = findings.length > 0 ? await whileInUse(spec.slug, session) : undefined;
  if (overtaken) return overtaken;
  const facts = Object.fromEntries(reports.flatMap((report) => Object.entries(report.facts ?? {})));
  const described = spec.domains && describeRun(spec, state, emptyHistory());
  const domains = described?.domains?.map(({ name, records, server }) => ({
    ...{ name, records, server },
    ...stateIn(facts[`domain:${name}`]),
  }));
  return { servers: reports.map(({ findings, facts, ...server }) => server), findings, domains };
}

/** Holds each of a tenant's servers against its stored spec. It runs no update, and changes nothing on them. */
export function checkTenant(slug: string, options: CommonOptions = {}): Promise<CheckResult> {
  return withSession(options, async (session) => (await checkInSession(session, slug)).result);
}

/** Also answers with the state that the servers were held against. */
export async function checkInSession(
  session: Session,
  slug: string,
): Promise<{ result: CheckResult; state: TenantState }> {
  const inUse = await whileInUse(slug, session);
  const operation = await Operation.open("check", session, slug);
  await operation.record({ event: "started" });
  const { servers, findings, domains } = inUse ?? (await checkServers(operation));
  const ok = findings.length === 0;
  await operation.record({
    event: "finished",
    status: ok ? "ok" : "failed",
    findings: findings.map(({ kind, server, step }) => ({ kind, server, step })),
    ...(domains && { domains: domains.map(({ name, state }) => ({ name, state })) }),
  });
  // A check changes no stack. If another run has, the record's stamp is behind, and its next reader rebuilds it.
  await updateRecord(session, slug, session.stacks);
  return { result: { slug, ok, servers, findings, ...(domains && { domains }) }, state: operation.state };
}
