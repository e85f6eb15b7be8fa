/* All that refuses a move before anything is billed. */
import { isDeepStrictEqual } from "node:util";
import { CLOUDS, clientOf, createdServers } from "../../clouds";
import { cloudProblems, protectionProblems } from "../../clouds/checks";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import { domainRecordsOf, domainsOn } from "../../host/domain-records";
import { siblingsOf } from "../../host/firewall";
import { PHASES } from "../../host/phases";
import { type SpecRequest, keepDefaults, parseRequest } from "../../spec/defaults";
import { type ServerMove, describePlacement, unfinishedMove, withPlacements } from "../../spec/move";
import { EXISTING, placementOf } from "../../spec/placement";
import { runs, servesHttps } from "../../spec/roles";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";
import { factsOf } from "../../ssh/run-phase";
import { changedKeys } from "../rollout/changes";
import type { Operation } from "../shared/audited-operation";
import { missingTokens, servicesInUse } from "../shared/cloud-inventory";
import { givenSpec } from "../stack/vpn-peers";
import { specToReapply } from "../up/amend";
import { runningServers } from "../up/resizes";
import { type DataSurvey, surveyData } from "./data";
import { endOf } from "./run";
import type { MoveOptions } from "./types";

const GB = 1e9;
/** For Debian, its packages and its swap. */
const SYSTEM_BYTES = 4 * GB;
/** A file system keeps a part of its disk to itself. */
const USABLE_SHARE = 0.9;
const MOST_KEYS_NAMED = 5;

const byHand = (label: string): string =>
  `Instead run \`hiveforge backup\`, then \`hiveforge up FILE --allow-replace ${label}\` and \`hiveforge restore\`.`;

/** The servers that a spec puts elsewhere. It may differ from the stored one in nothing else. */
export function movesIn({ state, spec: stored, session }: Operation, request: SpecRequest): ServerMove[] {
  const { move } = state;
  const heading = withPlacements(stored, move && move.stage !== "abandoning" ? move.servers : []);
  const wanted = keepDefaults(request.spec, request.defaulted, heading.servers);
  const before = placementOf(heading).servers;
  const moves = placementOf(wanted).servers.flatMap((to) => {
    const from = before.find(({ label }) => label === to.label);
    // An existing server's region and plan are only for the records.
    if (from?.cloud === EXISTING && to.cloud === EXISTING) return [];
    return from && describePlacement(from) !== describePlacement(to) ? [{ label: to.label, from, to }] : [];
  });
  if (move && move.stage !== "abandoning" && moves.length > 0) {
    const targets = move.servers.map(({ label, to }) => `${label} to ${describePlacement(to)}`).join(" and ");
    throw InputError.at(
      "servers",
      `This is not the move under way, of ${targets}. ${unfinishedMove(stored.slug, move)}`,
    );
  }
  const existing = moves.filter(({ from, to }) => from.cloud === EXISTING || to.cloud === EXISTING);
  refuseAny(
    existing.map(({ label }) => ({
      path: `servers[${label}]`,
      message: `A move is between servers that hiveforge creates, and one of these two has \`ssh\`. ${byHand(label)}`,
    })),
  );

  // Parsed again, since a spec that an earlier release stored lacks the defaults of newer keys.
  const { spec: same } = parseRequest(givenSpec(withPlacements(heading, moves), state), {
    env: session.env,
    accepted: true,
  });
  if (isDeepStrictEqual(same, wanted)) return moves;
  const keys = changedKeys(same, wanted);
  if (keys.length === 0) return moves;
  const named = [...keys.slice(0, MOST_KEYS_NAMED), ...(keys.length > MOST_KEYS_NAMED ? ["more"] : [])].join(", ");
  const fix =
    move || moves.length > 0
      ? "Take that edit out for the move, and apply it with `hiveforge up` before or afterwards."
      : "It moves no server, so apply it with `hiveforge up`.";
  const message = `A move changes a server's cloud, region, plan and image, and nothing else. This spec changes ${named}. ${fix}`;
  throw InputError.at("tenant", message);
}

function tenantProblems({ state, spec }: Operation, moves: readonly ServerMove[]): Problem[] {
  const { slug } = spec;
  const label = `${moves[0]?.label}`;
  const database = spec.servers.find((server) => siblingsOf(spec, server).length > 0);
  const reasons: [isSo: unknown, path: string, message: string][] = [
    [
      !state.isHealthy,
      "tenant",
      `The last run of ${slug} did not finish. Run \`hiveforge up\` with the spec that it has now, then move it.`,
    ],
    [
      state.suspendedAt,
      "tenant",
      `${slug} is suspended, and a move has to prove its app. Run \`hiveforge resume ${slug}\` first.`,
    ],
    [
      state.isProtected,
      "protect",
      "A move deletes the old server, and the tenant is protected. Apply `protect: false` first, in a run of its own.",
    ],
    [spec.enrollment === "required", "enrollment", `A move cannot enroll its new server. ${byHand(label)}`],
    [
      database,
      `servers[${database?.label}]`,
      `Its firewall admits the other servers by their addresses, which a move does not follow. ${byHand(label)}`,
    ],
  ];
  return reasons.flatMap(([isSo, path, message]) => (isSo ? [{ path, message }] : []));
}

async function dataProblems(
  { session }: Operation,
  server: CloudServerSpec,
  { bytes, architecture, leftOut }: DataSurvey,
  { partial }: MoveOptions,
): Promise<Problem[]> {
  const { label, plan } = server;
  const client = clientOf(CLOUDS[server.cloud], session.env, session.signal);
  const hardware = client && (await CLOUDS[server.cloud].hardwareOf(client, plan));
  const problems: Problem[] = [];
  const needed = Math.ceil((bytes + SYSTEM_BYTES) / USABLE_SHARE / GB);
  if (hardware && hardware.diskBytes < needed * GB) {
    const message = `The data and the system need a disk of ${needed} GB, and ${plan} has ${Math.floor(hardware.diskBytes / GB)}. Choose a larger plan, or delete data first.`;
    problems.push({ path: `servers[${label}].plan`, message });
  }
  if (hardware && architecture && hardware.architecture !== architecture && servesHttps(server.role)) {
    const message = `The server is ${architecture} and ${plan} is ${hardware.architecture}, where its images would not run. Choose an ${architecture} plan. ${byHand(label)}`;
    problems.push({ path: `servers[${label}].plan`, message });
  }
  if (leftOut.length > 0 && !partial) {
    const lost = leftOut.map(({ name, reason }) => `${name} (${reason})`).join(", ");
    const message = `This would be lost with the old server: ${lost}. Save what you need of it, then pass --partial to move without it.`;
    problems.push({ path: `servers[${label}]`, message });
  }
  return problems;
}

/** What somebody else than hiveforge will have to do. */
function noticesOf({ state, spec }: Operation, server: CloudServerSpec): string[] {
  const facts = factsOf(PHASES.flatMap((phase) => state.steps(server.label, phase) ?? []));
  const apexes = domainRecordsOf({ ...spec, domains: domainsOn(spec, server) }, [], facts)
    .filter(({ records }) => !records.some(({ type }) => type === "CNAME"))
    .map(({ name }) => name);
  const waits = "The move names the new address, and keeps the old server until then.";
  return [
    ...(spec.dns === "manual" ? [`You will have to change the DNS records of ${server.label}. ${waits}`] : []),
    ...apexes.map((name) => `If ${name} has the server's address, its owner will have to change that. ${waits}`),
    ...(runs(server.role, "vpn") && spec.vpn.peers.length > 0
      ? ["A VPN peer that is connected has to reconnect after the move, since WireGuard looks its server up only once."]
      : []),
  ];
}

/** Asks the stack, the clouds and the old servers, and changes none of them. Answers with the size of each one's data. */
export async function checkMove(
  operation: Operation,
  moves: readonly ServerMove[],
  options: MoveOptions,
): Promise<Map<string, number>> {
  const { state, session, spec: stored } = operation;
  const { env, signal } = session;
  const isMoving = (server: { label: string }): boolean => moves.some(({ label }) => label === server.label);
  const spec: TenantSpec = withPlacements(stored, moves);
  const servers = createdServers(spec).filter(isMoving);
  refuseAny([...tenantProblems(operation, moves), ...missingTokens(servicesInUse(spec, state), env)]);
  const [inClouds, guarded] = await Promise.all([
    cloudProblems({ servers }, [], env, { signal }),
    protectionProblems(runningServers(state).filter(isMoving), env, signal),
    specToReapply(operation),
  ]);
  refuseAny([...inClouds, ...guarded]);

  const sizes = new Map<string, number>();
  const problems: Problem[] = [];
  for (const server of servers) {
    const survey = await surveyData(operation, await endOf(state, stored, server.label));
    noticesOf(operation, server).forEach(session.warn);
    sizes.set(server.label, survey.bytes);
    problems.push(...(await dataProblems(operation, server, survey, options)));
    for (const { name } of options.partial ? survey.leftOut : [])
      session.warn(`${server.label}: ${name} is not moved.`);
  }
  refuseAny(problems);
  return sizes;
}
