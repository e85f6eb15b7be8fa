/* The probes run on the servers, and only after a change. So every run ends by asking the sites from here. */
import { Agent, get } from "node:https";
import { createSecureContext, rootCertificates } from "node:tls";
import { messageOf } from "../../core/errors";
import { type Keyring, planOf } from "../../host/keyring";
import { planPhase } from "../../host/phases";
import { healthUrlsOf } from "../../spec/hostnames";
import type { ServerSpec, TenantSpec } from "../../spec/types";
import { runPhase } from "../../ssh/run-phase";
import { phaseOfLastRun } from "../../state/history";
import { recordIntent, recordOutcome, stepFailure } from "../../state/journal";
import { loginTo } from "../logins";
import type { Failure } from "../types";
import { type Run, historyOfRun } from "./start-and-end";

const FETCH_TIMEOUT_MS = 10_000;

interface Site {
  server: ServerSpec;
  url: string;
  /** The status with which it refuses anyone who has no password. */
  expected?: number;
  /** Then only the notice will do. */
  isSuspended: boolean;
}

interface SiteProblem {
  site: Site;
  /** Absent where there was no answer. */
  status?: number;
  message: string;
}

function sitesOf(spec: TenantSpec, isSuspended: boolean): Site[] {
  return healthUrlsOf(spec).map(({ service, server, url }) => {
    return { server, url, expected: service === "registry" ? 401 : undefined, isSuspended };
  });
}

async function problemsOf(spec: TenantSpec, sites: readonly Site[]): Promise<SiteProblem[]> {
  const { trustedCa } = spec.tls;
  if (sites.length === 0) return [];
  // One context for all sites, since reading the roots takes 50 ms.
  const agent = new Agent({
    secureContext: createSecureContext(trustedCa ? { ca: [...rootCertificates, trustedCa] } : {}),
  });
  const ask = (site: Site): Promise<SiteProblem[]> =>
    new Promise((resolve) => {
      get(site.url, { agent, signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) }, (response) => {
        response.destroy();
        const status = response.statusCode ?? 0;
        const isWell = site.isSuspended ? status === 503 : status < 400 || status === site.expected;
        resolve(isWell ? [] : [{ site, status, message: `${site.url} answers ${status}.` }]);
      }).on("error", (error) => {
        resolve([{ site, message: `${site.url} cannot be reached from here: ${messageOf(error) || error.name}.` }]);
      });
    });
  return (await Promise.all(sites.map(ask))).flat();
}

/** Runs a server's probes once, as part of this run. Answers why they failed, if they did. */
async function probe(
  { session: { signal }, log, spec, after: state }: Run,
  { site: { server, isSuspended }, message }: SiteProblem,
): Promise<string | undefined> {
  const phase = planPhase("healthcheck", { ...planOf(spec, server, state.keyring as Keyring, []), isSuspended });
  await recordIntent(log, server.label, phase);
  const { steps, cause } = await loginTo(state, server)
    .then((login) => runPhase(login, phase, { mode: "check", signal }))
    .then(
      (results) => ({ steps: results, cause: stepFailure(results) }),
      (error: unknown) => ({ steps: [], cause: messageOf(error) }),
    );
  const error = cause && `${message} ${cause} \`hiveforge up --repair\` puts right what has drifted on a server.`;
  await recordOutcome(log, { server: server.label, phase: phase.name, steps, error });
  return error;
}

/**
 * Fails if a site's probes do, or if it answers with a server's error. Any other problem may lie with this machine's
 * network or with the app's own access rules, and is a warning.
 */
export async function verifySites(run: Run): Promise<Failure | undefined> {
  const { session, spec } = run;
  const suspects = await problemsOf(spec, sitesOf(spec, run.after.suspendedAt !== undefined));
  const byServer = new Map(suspects.toReversed().map((problem) => [problem.site.server.label, problem]));
  for (const [label, problem] of byServer) {
    const wasProbed = phaseOfLastRun(await historyOfRun(run), label, "healthcheck");
    const message = wasProbed ? undefined : await probe(run, problem);
    if (message) return { message };
  }
  // One bad answer may have met a restart.
  const answered = suspects.filter(({ status }) => status !== undefined).map(({ site }) => site);
  const problems = [...(await problemsOf(spec, answered)), ...suspects.filter(({ status }) => !status)];
  const failing = problems.find(({ status = 0 }) => status >= 500);
  if (failing) return { message: `${failing.message} Its probes pass on the server, so look at what is in between.` };
  for (const { message } of problems) session.warn(`${message} It is healthy on the server.`);
  return undefined;
}
