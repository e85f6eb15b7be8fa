/** The connection guard: admits a known node's preboot always, and an unknown one only while a window is open. */
import { existsSync } from "node:fs";
import { InputError, messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { pause } from "../../core/retry";
import type { Endpoint } from "../endpoint";
import type { Limits } from "../gateway/contract";
import { GatewayServer } from "../gateway/server";
import { WindowDiscovery } from "../gossip/discovery";
import { SerfClient, serfFrom } from "../gossip/serf";
import { stateFolder } from "../paths";
import { statePath } from "../state/file";
import type { GuardAddress } from "./address";
import { Follower } from "./follower";
import { readIdentity } from "./identity";
import { Leader, NO_STATE } from "./leader";
import { HeldRecord } from "./record";
import { renewer } from "./renewal";
import { guardRouter, requireService } from "./routes";
import type { RosterSource } from "./source";

export const GUARD_LIMITS: Limits = { requestMs: 10_000, bodyBytes: 128, connections: 512, burst: 500, perSecond: 20 };

export interface GuardOptions {
  /** Says where the organisation's record and the Serf agent are. */
  env: Environment;
  listen: Endpoint;
  /** The agent's folder on this member. */
  identity: string;
  /** The guard of the member that keeps the gateway's state, unless that is this one. */
  follow?: GuardAddress;
  /** @default 5000 */
  followEveryMs?: number;
  /** How long followers believe a list that this guard signs. @default 3600 */
  listSeconds?: number;
  limits?: Partial<Limits>;
  /** Called for each preboot that connects. Anyone can cause that, so limit what it logs. */
  onVerdict?: (verdict: string, address: string) => void;
  warn: (message: string) => void;
}

export interface Guard {
  node: string;
  listening: Endpoint;
  stop(): Promise<void>;
}

export async function startGuard(options: GuardOptions): Promise<Guard> {
  const { env, listen, follow: leader, followEveryMs: everyMs = 5000, onVerdict, warn } = options;
  const record = new HeldRecord(env, warn);
  const identity = readIdentity(options.identity, record.current());
  const folder = stateFolder(env, record.current());
  if (!leader && !existsSync(statePath(folder))) throw InputError.at("--follow", `is needed: ${NO_STATE}.`);
  const discovery = new WindowDiscovery(serfFrom(env), () => {
    const { id, admins } = record.current();
    return { organisation: id, admins: admins.map(({ certificate }) => certificate) };
  });
  // Known nodes must get in whatever has become of Serf, so this only warns.
  await SerfClient.connect(serfFrom(env)).then(
    (client) => client.close(),
    (error: unknown) => warn(`No window can be seen yet. ${messageOf(error)}`),
  );

  const stopped = new AbortController();
  const { signal } = stopped;
  const source: RosterSource = leader
    ? new Follower({ leader, record, identity, folder, signal })
    : new Leader(record, folder, identity.id, options.listSeconds);
  const server = new GatewayServer({
    tls: identity.tls,
    limits: { ...GUARD_LIMITS, ...options.limits },
    answer: guardRouter({ identity, record, source, discovery, onVerdict }),
    onRefusal: (reason, address) => onVerdict?.(`refused: ${reason}`, address),
  });
  const renew = renewer(identity, source, (cert) => server.useCertificate({ ...identity.tls, cert }));

  const check = warnOnChange((message) => signal.aborted || warn(message));
  const following = (async (): Promise<void> => {
    do {
      const isFresh = await check(leader ? `No news of nodes from ${leader.node}` : "Other guards get no news", () =>
        source.refresh(),
      );
      const isServing = await check("This guard admits nobody", () => requireService({ identity, source }));
      if (!isFresh || !isServing) continue;
      await check("This member has not moved to the CA in use", () => renew(record.current().caCertificate));
    } while (await pause(everyMs, signal));
  })();
  const stop = async (): Promise<void> => {
    server.close();
    discovery.close();
    stopped.abort();
    await following;
  };
  try {
    return { node: identity.node, listening: { ...listen, port: await server.listen(listen) }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Returns a function that says whether `work` succeeded, and warns of a failure unless it is the last one again. */
function warnOnChange(warn: (message: string) => unknown): (subject: string, work: () => unknown) => Promise<boolean> {
  const troubles = new Map<string, string>();
  return async (subject, work) => {
    const trouble = await Promise.resolve()
      .then(work)
      .then(() => "", messageOf);
    if (trouble && trouble !== troubles.get(subject)) warn(`${subject}: ${trouble}`);
    troubles.set(subject, trouble);
    return !trouble;
  };
}
