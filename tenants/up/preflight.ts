import { cloudProblems } from "../../clouds/checks";
import { type Problem, refuseAny } from "../../core/errors";
import type { Environment } from "../../core/home";
import { registryObjections } from "../../host/app/registry-replacement";
import { composeObjections } from "../../spec/compose/objections";
import { expiryProblems } from "../../spec/expiry";
import { unfinishedMove } from "../../spec/move";
import { objectionsTo, placementOf } from "../../spec/placement";
import type { TenantSpec } from "../../spec/types";
import { missingTokens, servicesInUse } from "../shared/cloud-inventory";
import type { TenantState } from "../stack/state";
import { type DnsCheck, checkDns } from "./dns-checks";
import { checkEnrollment } from "./enrollment-checks";
import { loginProblems } from "./login-checks";
import { runningServers } from "./resizes";

export interface EditFlags {
  allowReplace: readonly string[];
  rename: boolean;
  /** @default true */
  checkExpiry?: boolean;
}

export function editProblems(spec: TenantSpec, state: TenantState, flags: EditFlags): Problem[] {
  const { allowReplace, rename, checkExpiry = true } = flags;
  if (state.move) return [{ path: "tenant", message: unfinishedMove(spec.slug, state.move) }];
  const outline = state.builtPlacement;
  const labels = [...new Set([...spec.servers, ...(outline?.servers ?? [])].map(({ label }) => label))];
  const unknown = allowReplace.filter((label) => !labels.includes(label));
  const problems: Problem[] = unknown.map((label) => ({
    path: "--allow-replace",
    message: `There is no server "${label}". Name one of: ${labels.join(", ")}.`,
  }));
  if (checkExpiry) problems.push(...expiryProblems(state.spec?.expiresAt, spec.expiresAt));
  problems.push(...composeObjections(outline && (state.healthySpec ?? state.spec), spec));
  if (!outline) return problems;
  if (!rename && (outline.name !== spec.name || outline.baseDomain !== spec.baseDomain)) {
    const holder = `${JSON.stringify(outline.name)} on ${outline.baseDomain}`;
    const message = `"${spec.slug}" is held by the tenant ${holder}. Set \`slug\` to another one. If you mean to rename that tenant, pass --rename.`;
    return [...problems, { path: "slug", message }];
  }
  return [
    ...problems,
    ...objectionsTo(outline, placementOf(spec), allowReplace),
    ...registryObjections(outline, state.healthySpec, spec),
  ];
}

/** Refuses, before anything billable is created or anything is changed, all that can be known to fail. */
export async function preflight(
  spec: TenantSpec,
  state: TenantState,
  flags: EditFlags,
  env: Environment,
  signal?: AbortSignal,
): Promise<{ zone?: string }> {
  const enrollment = await checkEnrollment(spec, state, flags.allowReplace, env);
  refuseAny(enrollment.problems);
  refuseAny([...editProblems(spec, state, flags), ...missingTokens(servicesInUse(spec, state), env)]);
  const dns = checkDns(spec, state, { allowReplace: flags.allowReplace, env, signal });
  const problems = await Promise.all([
    cloudProblems(spec, runningServers(state), env, { signal }),
    dns.then((found) => found.problems),
    ...spec.servers.map((server) =>
      server.ssh ? loginProblems(server, spec, state, enrollment.nodes.get(server.label)) : [],
    ),
  ]);
  refuseAny(problems.flat());
  return { zone: (await dns).zone };
}

/** What of `preflight` a reviewer can know besides `editProblems`, with tokens that only read and with no SSH. */
export async function problemsForReview(spec: TenantSpec, state: TenantState, review: DnsCheck): Promise<Problem[]> {
  const { env, signal } = review;
  const missing = missingTokens(servicesInUse(spec, state), env);
  if (missing.length > 0) return missing;
  const clouds = cloudProblems(spec, runningServers(state), env, { signal, mustWrite: false });
  const dns = checkDns(spec, state, review).then((found) => found.problems);
  return (await Promise.all([clouds, dns])).flat();
}
