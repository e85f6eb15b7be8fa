/** What a fetch or a check means for a tenant's health, and what is told of it. */
import type { CheckResult } from "../../tenants/check";
import type { Finding } from "../../tenants/check/findings";
import type { Fetched } from "../../tenants/check/site";
import { storable } from "../db/queries";
import type { Announcement } from "./announce";
import type { Health } from "./views";

export type Verdict = Pick<Health, "state" | "detail">;

export interface Problem {
  kind: string;
  server?: string;
  message: string;
}

/** What is known of a tenant. */
export interface Known {
  slug: string;
  name: string;
  site: { origin: string } | null;
  health: Health | null;
  failing_since: Date | null;
  is_down: boolean;
  certificate_problem: string | null;
  problems: Problem[];
}

const DAY_MS = 86_400_000;
const MAX_MESSAGE_LENGTH = 300;

/** A site that fails a second time in a row is a suspect, which is looked at more closely before anyone is told. */
export function judgeFetch(
  known: Pick<Known, "failing_since" | "is_down" | "health">,
  { problem }: Fetched,
): Verdict | "suspect" | undefined {
  if (problem === undefined) return { state: "up", detail: null };
  if (known.is_down) return known.health?.state === "down" ? undefined : { state: "down", detail: problem };
  return known.failing_since ? "suspect" : undefined;
}

/** By the rule of `check`. Caddy and certbot renew with a third of the life left, so by now that has failed for a while. */
export function certificateProblem(
  origin: string,
  { from, until }: NonNullable<Fetched["certificate"]>,
  now: number,
): string | null {
  if (until - now >= Math.min(15 * DAY_MS, (until - from) / 6)) return null;
  return `The certificate for ${new URL(origin).hostname} expires on ${new Date(until).toISOString().slice(0, 10)} and has not been renewed.`;
}

/** A finding in one line, with no diff and no log. */
export function messageFor({ kind, server, step, detail }: Finding): string {
  const lines = detail.trim().split("\n");
  // These two list what is in order as well.
  const bad = lines.filter((line) => /is low|has not been renewed|serves no/.test(line));
  const what = (kind === "disk" || kind === "certificate") && bad.length > 0 ? bad.join(" ") : lines[0];
  const where = [server, (kind === "drift" || kind === "probe") && step].filter(Boolean).join(", ");
  return storable(`${where && `${where}: `}${what}`.slice(0, MAX_MESSAGE_LENGTH));
}

/** A server that could not be inspected keeps its full disk, which would otherwise be told of again after the next check. */
export function problemsAfterCheck(before: readonly Problem[], { findings }: Pick<CheckResult, "findings">): Problem[] {
  const found = findings.map((each) => ({ kind: each.kind, server: each.server, message: messageFor(each) }));
  const unseen = findings.filter(({ kind }) => ["unreachable", "host-key", "unfinished"].includes(kind));
  const kept = before.filter(
    ({ kind, server }) =>
      (kind === "disk" || kind === "certificate") &&
      unseen.some((each) => each.server === server) &&
      !found.some((each) => each.kind === kind && each.server === server),
  );
  return [...found, ...kept];
}

function problemsOf({ certificate_problem: message, problems }: Known): Problem[] {
  const isChecked = problems.some(({ kind }) => kind === "certificate");
  return message === null || isChecked ? problems : [{ kind: "certificate", message }, ...problems];
}

export function healthAfter(known: Known, verdict: Verdict | undefined, now: Date): Health {
  const { health: before } = known;
  const { state, detail } = verdict ?? before ?? { state: "unknown", detail: "No site of it has been fetched." };
  const began = state === "down" ? (known.failing_since ?? now) : now;
  // A site that failed while its health was unknown is not down since before that.
  const since = new Date(Math.max(Number(began), Date.parse(before?.since ?? "") || 0)).toISOString();
  return {
    ...{ state, detail, since: state === before?.state ? before.since : since },
    problems: problemsOf(known).map(({ kind, message }) => ({ kind, message })),
  };
}

/** The fetch and the check see the same certificate, so a tenant's certificates count as one. */
const keyOf = ({ kind, server }: Problem): string => (kind === "disk" ? `disk ${server}` : kind);
const PROBLEM_ALERTS: Partial<Record<string, string>> = { disk: "disk.full", certificate: "certificate.expiring" };

export function alertsFor(before: Known, after: Known, health: Health): Announcement[] {
  const { slug, name, site } = after;
  const alerts: Announcement[] = [];
  const tell = (type: string, text: string, details: object): void =>
    void alerts.push({ type, slug, text, details: { name, url: site?.origin ?? null, ...details } });
  if (after.is_down && !before.is_down) {
    tell("site.down", `${slug} is down. ${health.detail}`, { since: health.since, reason: health.detail });
  }
  if (before.is_down && !after.is_down) {
    tell("site.up", `${slug} is up again.`, { downSince: before.failing_since?.toISOString() ?? null });
  }
  const told = new Set(problemsOf(before).map(keyOf));
  for (const problem of problemsOf(after)) {
    const type = PROBLEM_ALERTS[problem.kind];
    if (type && !told.has(keyOf(problem)))
      tell(type, `${slug}: ${problem.message}`, { server: problem.server ?? null });
    told.add(keyOf(problem));
  }
  return alerts;
}
