import { messageOf } from "../../core/errors";
import { DatabaseError, type Sql } from "../../database/sql";
import { phasesOf } from "../../host/phases";
import { EXISTING } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { type History, phaseOfLastRun } from "../../state/history";
import { historyOf } from "../../state/record";
import type { PhaseResult, ServerResult, TenantResult } from "../../tenants/types";
import { firstRow } from "../db/queries";
import type { Plane } from "../plane";
import { type Failure, type ServerView, type TenantStatus, tenantStatus } from "../views";
import { auditLogOf } from "./audit";
import { type TenantEvent, eventsAfter } from "./events";
import { type TenantRow, requireTenant, storedSpec } from "./rows";
import { summaryOf } from "./summary";

/** What the last run had to say. */
export interface Report extends Pick<TenantResult, "servers" | "leftovers" | "warnings" | "domains"> {
  error: Failure | null;
}

const MAX_EVENTS_OF_A_RUN = 10_000;
const BLANK: Report = { servers: [], leftovers: [], warnings: [], error: null };

export async function reportOf(db: Sql, slug: string): Promise<Report> {
  const stored = await firstRow<{ report: Report }>(db, "SELECT report FROM plane_reports WHERE slug = $1", [slug]);
  return stored?.report ?? BLANK;
}

export async function saveReport(tx: Sql, slug: string, report: Report): Promise<void> {
  await tx.query(
    `INSERT INTO plane_reports VALUES ($1, $2::text::json)
     ON CONFLICT (slug) DO UPDATE SET report = excluded.report`,
    [slug, JSON.stringify(report)],
  );
}

/** The servers of a run that has not ended, with what is known of them from the run before. */
function plannedServers(spec: TenantSpec, known: ServerResult[], history: History | undefined): ServerResult[] {
  return spec.servers.map((server) => ({
    ...{ label: server.label, role: server.role, cloud: server.ssh ? EXISTING : server.cloud, sshPort: spec.sshPort },
    ...known.find(({ label }) => label === server.label),
    phases: phasesOf(server).map(
      (name): PhaseResult =>
        (history && phaseOfLastRun(history, server.label, name)) ?? {
          name,
          status: "pending",
          durationMs: 0,
          steps: [],
        },
    ),
    probes: [],
  }));
}

/** The steps that a run in progress has finished are in the tenant's record. */
async function historySoFar(plane: Plane, slug: string): Promise<History | undefined> {
  const history = await historyOf(auditLogOf(plane, slug), plane.env);
  return history.isRunning ? history : undefined;
}

function withTimes(server: ServerResult, events: TenantEvent[], isRunning: boolean): ServerView {
  const phases = server.phases.map((phase): ServerView["phases"][number] => {
    const own = events.flatMap((event) =>
      event.type === "phase" && event.server === server.label && event.phase === phase.name ? [event] : [],
    );
    const started = own.findLast(({ state }) => state === "started");
    const last = own.at(-1);
    const ended = last?.state === "started" ? undefined : last;
    const status = !isRunning || !last ? phase.status : last.state === "started" ? "running" : last.state;
    return { ...phase, status, startedAt: started?.at ?? null, finishedAt: (started && ended?.at) ?? null };
  });
  return { ...server, phases };
}

async function serversOf(plane: Plane, row: TenantRow, report: Report): Promise<ServerView[]> {
  const isRunning = row.action === "up" && row.job_state === "running";
  const isNew = row.action === "up" && report.servers.length === 0;
  const events = isNew && !isRunning ? [] : await eventsAfter(plane.db, row.slug, row.run_event, MAX_EVENTS_OF_A_RUN);
  if (!isRunning && !isNew) return report.servers.map((server) => withTimes(server, events, false));
  const history = events.some(({ type }) => type === "phase") ? await historySoFar(plane, row.slug) : undefined;
  const known = row.outcome === "ROLLED_BACK" ? [] : report.servers;
  const spec = storedSpec(plane, row);
  const servers = spec ? plannedServers(spec, known, history) : known;
  return servers.map((server) => withTimes(server, events, isRunning));
}

/** It reads the database and the audit log, and starts no engine. */
export async function statusOf(plane: Plane, slug: string): Promise<TenantStatus> {
  const row = await requireTenant(plane.db, slug);
  const report = await reportOf(plane.db, slug);
  const summary = { ...summaryOf(row), lastEvent: row.last_event };
  try {
    return tenantStatus.parse({
      ...summary,
      error: summary.error && { ...report.error, ...summary.error },
      servers: await serversOf(plane, row, report),
      leftovers: report.leftovers,
      warnings: report.warnings,
    });
  } catch (error) {
    if (error instanceof DatabaseError) throw error;
    // Without a status the page could neither retry the tenant nor destroy it.
    plane.log(`${slug}: the report of its last run cannot be read. ${messageOf(error)}`);
    return { ...summary, servers: [], leftovers: [], warnings: ["The report of its last run cannot be read."] };
  }
}
