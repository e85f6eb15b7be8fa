/* Learning a new server's host key from its enrollment, and proving that the server itself enrolled. */
import type { Environment } from "../../core/home";
import { poll, retry } from "../../core/retry";
import { SshError, firstAnswering } from "../../ssh/client";
import { type NodeRecord, enrollmentLog, isLive } from "../state";
import { windowStatus } from "../window/client";
import { stateOf } from "../window/state";
import { revokeServer } from "./membership";
import { recordOf } from "./nodes";

const POLL_MS = 500;
/** The agent installs WireGuard's tools, and then tries for five minutes. */
const CONFIRM_MS = 7 * 60_000;
/** sshd starts before the agent does. */
const ANSWER_MS = 2 * 60_000;

export interface EnrolledHost {
  node: string;
  /** As its cloud gave it, never as a node claimed it. */
  host: string;
  ports: readonly number[];
  /** What `reportedNode` found, and the connection will pin. */
  hostKey: string | undefined;
  /** Logs in, pinning that key, and returns the id of the enrollment that the server holds. */
  heldId(): Promise<string | undefined>;
}

/**
 * Waits for a server's node to enroll, for as long as its token can still be used. The token is looked up in the
 * enrollment's log, because the run that minted it may have been interrupted.
 */
export async function reportedNode(env: Environment, name: string): Promise<NodeRecord | undefined> {
  const record = recordOf(env, name);
  if ((record && isLive(record)) || !(await windowStatus(env))) return record;
  const minted = await enrollmentLog(stateOf(env)).findLast(
    ({ event, node }) => node === name && (event === "token-minted" || event === "token-withdrawn"),
  );
  if (minted?.event !== "token-minted") return record;
  const isTokenUsable = async (): Promise<boolean> =>
    Date.now() < Date.parse(`${minted.expires_at}`) && (await windowStatus(env))?.id === minted.window;
  const hasEnrolled = (): boolean => recordOf(env, name)?.tokenId === minted.token_id;
  await poll(async () => hasEnrolled() || !(await isTokenUsable()), { delayMs: POLL_MS });
  return recordOf(env, name);
}

/** Reads the key from the handshake, before any login. */
async function offeredKey({ host, ports }: EnrolledHost): Promise<string> {
  const options = { retryIf: (error: unknown) => error instanceof SshError, timeoutMs: ANSWER_MS, delayMs: 1000 };
  return (await retry(() => firstAnswering(host, ports), options)).hostKey;
}

/** The record once it is no longer pending, or once it can no longer confirm. */
async function settled(env: Environment, pending: NodeRecord): Promise<NodeRecord | undefined> {
  const giveUpAt = Date.parse(pending.enrolledAt) + CONFIRM_MS;
  const hasSettled = async (): Promise<boolean> =>
    Date.now() >= giveUpAt || !(await windowStatus(env)) || recordOf(env, pending.name)?.status !== "pending";
  await poll(hasSettled, { delayMs: POLL_MS });
  return recordOf(env, pending.name);
}

/** Why the machine that enrolled cannot be taken for the server, if it cannot. */
async function whyUnverified(
  env: Environment,
  enrolled: EnrolledHost,
  record: NodeRecord,
): Promise<string | undefined> {
  const { node, hostKey, heldId } = enrolled;
  const taken =
    `Another machine used this server's cloud token, and enrolled as ${node}. ` +
    "Find out who can read user-data in the cloud's account.";
  if (hostKey === undefined || hostKey !== (await offeredKey(enrolled))) return taken;
  const last = await settled(env, record);
  if (last?.status !== "confirmed") {
    return `${node} enrolled but did not confirm. The window must stay open, and its port must take UDP too.`;
  }
  // A host key is public, so another machine can have reported the right one.
  return last.sshHostKey === hostKey && last.id === (await heldId()) ? undefined : taken;
}

/** Returns the node if the server itself enrolled and confirmed. Otherwise that node is revoked. */
export async function verifyEnrolledHost(env: Environment, enrolled: EnrolledHost): Promise<NodeRecord> {
  const { node, host } = enrolled;
  const outcome =
    `No phase has run on ${host}. If the server is still there after this run, delete it in the cloud's console; ` +
    "`up --allow-replace` then builds it anew, while a window is open.";
  const record = recordOf(env, node);
  if (!record || !isLive(record)) {
    throw new Error(
      `The server has not enrolled as ${node}, as far as this machine knows: its token expired, the window closed or ` +
        `the node was revoked. It must be able to reach the advertised address. ${outcome}`,
    );
  }
  const doubt = await whyUnverified(env, enrolled, record);
  if (doubt) throw new Error(`${doubt} ${(await revokeServer(env, node)) ?? "That node is revoked."} ${outcome}`);
  return record;
}
