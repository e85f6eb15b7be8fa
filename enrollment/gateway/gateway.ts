import { InputError, messageOf } from "../../core/errors";
import { acquireLock } from "../../core/file-lock";
import { privateFolder } from "../../core/home";
import { pause } from "../../core/retry";
import { type UndoSteps, undoAll } from "../../core/undo";
import { formatEndpoint } from "../endpoint";
import { deliver } from "../maintainer/deliver";
import { gatewayLock } from "../paths";
import { currentState } from "../state/read";
import { isOverdue } from "../state/records";
import { NodeStore } from "../state/store";
import { cancelPending, expireOverdue } from "../state/transitions";
import { DEFAULT_LIMITS } from "./admission";
import type { Control, GatewayInfo, Launch } from "./contract";
import { controls } from "./controls";
import { Issuer } from "./issuer";
import { Proofs } from "./proofs";
import { DEFAULT_PREFIX } from "./range";
import { RefusalLog } from "./refusals";
import { reissue } from "./reissue";
import { router } from "./routes";
import { GatewayServer, type ServerOptions } from "./server";
import { type Tunnel, gatewayAddress, startTunnel } from "./tunnel";

const PENDING_SECONDS = 3600;
const TICK_MS = 500;

export type Start = Pick<Launch, "config" | "agent">;

export type RunningGateway = Control & { info: GatewayInfo };

type RequireOpen = (enrolling: boolean) => Promise<void>;

/**
 * @param onLoss Called when a part has failed for good. The gateway should then be closed.
 * @param requireOpen Awaited before each request is looked at. If it rejects, the node is told to try again.
 */
export async function startGateway(
  start: Start,
  onLoss: (error: Error) => void,
  requireOpen?: RequireOpen,
): Promise<RunningGateway> {
  const undo: UndoSteps = [];
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= undoAll(undo).then((failures) => failures.forEach(logError)));
  try {
    return { ...(await assemble(start, undo, onLoss, requireOpen)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(
  { config, agent }: Start,
  undo: UndoSteps,
  onLoss: (error: Error) => void,
  requireOpen?: RequireOpen,
): Promise<Omit<RunningGateway, "close">> {
  const { listen, window, pendingSeconds = PENDING_SECONDS } = config;
  const folder = privateFolder(config.state.folder);
  const lock = await acquireLock(gatewayLock(folder), {
    waitMs: 2_000,
    refusal: ({ pid }) =>
      InputError.at(folder, `A gateway already serves these nodes, as process ${pid}. Close its window.`),
  });
  undo.push(() => lock.release());

  const store = new NodeStore(config.state);
  // An admin may have been removed on another machine.
  await store.change((draft) => cancelPending(draft, config.admins));
  const issuer = await Issuer.create(config);
  await reissue(store, issuer);
  const tls = await issuer.forGateway((config.advertise ?? listen).host);
  const proofs = new Proofs(config.admins);
  const refusals = new RefusalLog(store);
  let answer: ServerOptions["answer"] = () => Promise.reject(new Error("the gateway is starting"));
  const server = new GatewayServer({
    tls,
    limits: { ...DEFAULT_LIMITS, ...config.limits },
    answer: async (request) => {
      await requireOpen?.(["POST /v1/enroll", "POST /v1/confirm"].includes(request.route));
      return answer(request);
    },
    onRefusal: (reason, source) => refusals.note(reason, source),
  });
  undo.push(() => server.close());
  const listening = { host: listen.host, port: await server.listen(listen) };
  const advertised = config.advertise ?? listening;
  const info = { address: formatEndpoint(advertised), listening, fingerprint: tls.fingerprint };

  let tunnel: Tunnel = { prefix: DEFAULT_PREFIX, directions: {}, sync: async () => {}, stop: async () => {} };
  if (config.tunnel !== false) {
    const { prefix = DEFAULT_PREFIX } = config.tunnel ?? {};
    const started = await startTunnel({ folder, prefix, port: listening.port, onLoss });
    undo.push(() => started.stop());
    const inside = { host: gatewayAddress(prefix), port: listening.port };
    if (!["0.0.0.0", "::"].includes(listen.host)) await server.listen(inside);
    const directions = {
      "tunnel-key": started.publicKey,
      "tunnel-port": String(advertised.port),
      "tunnel-gateway": formatEndpoint(inside),
      // Without it, a node uses the host at which it found the gateway.
      ...(config.advertise && { "tunnel-host": formatEndpoint(advertised).replace(/:\d+$/, "") }),
    };
    tunnel = { ...started, directions };
  }

  await store.record("gateway-started", { window, address: info.address, fingerprint: info.fingerprint });
  undo.push(async () => {
    // Before anything that waits, so that a request which is queued for the state's lock gets no identity.
    const unused = proofs.withdraw(() => true).map(({ tokenId }) => tokenId);
    await refusals.flush();
    await store.record("gateway-stopped", { window, unused });
  });
  answer = router({ store, proofs, issuer, tunnel, pendingSeconds }, config, agent);

  undo.push(
    // In a loop of its own, so that a maintainer that stalls delays no revocation.
    repeat(() => deliver(store)),
    repeat(async () => {
      await tunnel.sync();
      if (currentState(folder).nodes.some((node) => isOverdue(node, Date.now()))) await store.change(expireOverdue);
      await refusals.tick();
    }),
    () => server.close(),
  );
  return { info, ...controls({ store, proofs, tunnel, info, window }) };
}

/** Does `work` at every tick, until the returned function is called. */
function repeat(work: () => Promise<unknown>): () => void {
  const stopped = new AbortController();
  void (async () => {
    while (await pause(TICK_MS, stopped.signal)) await work().catch(logError);
  })();
  return () => stopped.abort();
}

function logError(error: unknown): void {
  console.error(messageOf(error));
}
