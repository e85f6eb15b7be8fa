import { EXISTING } from "../../spec/placement";
import type { Status, TenantResult } from "../../tenants/types";
import { EXIT, type Invocation } from "../invocation";
import { type Line, type Span, bold, count, mark } from "../output/text";
import { type Place, nextSteps, suggest } from "./advice";
import { domainLines } from "./domains";
import { factLines, failureLines, leftoverLines, recordLines, hasServers, statusWord } from "./tenant";

/** Ends a command that changed a tenant: what came of it, what to do next, and the exit code. */
export function reportRun(invocation: Invocation, result: TenantResult, place: Place): void {
  report(invocation, result, place, exitCodeOf(result), place.dryRun ? dryRunHeadline(result) : headline(result));
}

/** Ends a suspend or a resume, which can succeed on a tenant whose last run failed. */
export function reportSuspension(invocation: Invocation, result: TenantResult, verb: "suspend" | "resume"): void {
  const { slug, status, error, audit } = result;
  const isUnfinished = error !== null && status === "SUSPENDED";
  let meaning = meaningOf(result);
  if (isUnfinished) meaning = `, but the ${verb} did not finish on every server.`;
  else if (error) meaning = ": it is not suspended, but its app is not healthy.";
  else if (status === "FAILED") meaning = ": it is resumed, but its last run did not finish.";
  const place = { lab: invocation.lab, again: isUnfinished ? suggest(invocation, verb, slug) : undefined };
  const exitCode = !error && audit.ok ? EXIT.done : EXIT.failed;
  report(invocation, result, place, exitCode, [bold(slug), " is ", statusWord(status), meaning]);
}

function report(invocation: Invocation, result: TenantResult, place: Place, exitCode: number, title: Span[]): void {
  const real = hasServers(result) && !place.dryRun;
  const lines: Line[] = [
    "",
    [mark(exitCode === EXIT.done), ...title],
    ...failureLines(result.error),
    ...leftoverLines(result),
    ...factLines(result, { real }),
    ...(real ? [...recordLines(result), ...domainLines(result)] : []),
    ...nextSteps(result, place),
  ];
  invocation.reportEnd(result, lines, exitCode);
}

const isUp = (status: Status): boolean => status === "ACTIVE" || status === "SUSPENDED";

function exitCodeOf({ status, error, leftovers, audit }: TenantResult): number {
  if (leftovers.length > 0) return EXIT.leftovers;
  return !error && (status === "DESTROYED" || (isUp(status) && audit.ok)) ? EXIT.done : EXIT.failed;
}

function headline(result: TenantResult): Span[] {
  return [bold(result.slug), " is ", statusWord(result.status), meaningOf(result)];
}

function meaningOf({ status, error, leftovers, audit, servers }: TenantResult): string {
  if (leftovers.length > 0) return `: ${count(leftovers.length, "resource")} could not be deleted.`;
  if (status === "SUSPENDED" && error) return ", and the run did not finish.";
  if (isUp(status) && !audit.ok) return ", but its audit log does not verify.";
  if (status === "SUSPENDED") return ": its app is stopped. Edits of the app take effect at the resume.";
  if (status === "FAILED") return ": the run did not finish, and the tenant is still there.";
  if (status === "ROLLED_BACK" && servers.some(({ cloud }) => cloud === EXISTING)) {
    return ": the run failed. What it made in the clouds was deleted; what it did to servers that existed stays.";
  }
  if (status === "ROLLED_BACK") return ": the run failed, and all that it created was deleted.";
  if (status === "DESTROYED") return ": all that hiveforge made for it in the clouds is gone. Its audit log remains.";
  return ".";
}

function dryRunHeadline({ slug, servers, error, url }: TenantResult): Span[] {
  const phases = servers.flatMap((server) => server.phases);
  const steps = phases.flatMap((phase) => phase.steps);
  const rehearsed = `${count(steps.length, "step")} in ${count(phases.length, "phase")}`;
  const outcome = error ? "failed" : `passed: ${rehearsed}${url ? `, for ${url}` : ""}`;
  return ["Dry run of ", bold(slug), ` ${outcome}\n  `, bold("Nothing was created.")];
}
