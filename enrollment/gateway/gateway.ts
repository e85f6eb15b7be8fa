import { InputError, messageOf } from "../../core/errors";
import { acquireLock } from "../../core/file-lock";
import { privateFolder } from "../../core/home";
import { LockHeldError } from "../../core/lock";
import { servedImages } from "../boot/served";
import { formatEndpoint } from "../endpoint";
import { deliver, maintainerSocket } from "../maintainer/deliver";
import { gatewayLock } from "../paths";
import { currentState } from "../state/read";
import { isOverdue } from "../state/records";
import { Store } from "../state/store";
import { cancelPending, expireOverdue } from "../state/transitions";
import { DEFAULT_LIMITS } from "./admission";
import type { Control, GatewayInfo, Launch } from "./contract";
import { controls } from "./controls";
import { Enrollments } from "./enrollments";
import { ImageDesk } from "./images";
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

type Undo = () => unknown;
type RequireOpen = (enrolling: boolean) => Promise<void>;

/**
 * @param onLoss Hears of a part that has failed for good. The gateway should then be closed.
 * @param requireOpen Awaited before each request is looked at. If it rejects, the node is told to try again.
 */
export async function startGateway(
  start: Start,
  onLoss: (error: Error) => void,
  requireOpen?: RequireOpen,
): Promise<RunningGateway> {
  const undo: Undo[] = [];
  let closing: Promise<void> | undefined;
  const unwind = async (): Promise<void> => {
    for (const step of undo.reverse()) await Promise.resolve().then(step).catch(complain);
  };
  const close = (): Promise<void> => (closing ??= unwind());
  try {
    return { ...(await assemble(start, undo, onLoss, requireOpen)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(
  { config, agent }: Start,
  undo: Undo[],
  onLoss: (error: Error) => void,
  requireOpen?: RequireOpen,
): Promise<Omit<RunningGateway, "close">> {
  const { listen, window, pendingSeconds = PENDING_SECONDS } = config;
  const folder = privateFolder(config.state.folder);
  const socket = maintainerSocket(folder, config.maintainerSocket);
  const lock = await acquireLock(gatewayLock(folder), { waitMs: 2_000 }).catch((error: unknown) => {
    if (!(error instanceof LockHeldError)) throw error;
    throw InputError.at(
      folder,
      `A gateway already serves these nodes, as process ${error.holder.pid}. Close its window.`,
    );
  });
  undo.push(() => lock.release());

  const store = new Store(config.state);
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
    const { prefix = DEFAULT_PREFIX, port } = config.tunnel ?? {};
    const started = await startTunnel({ folder, prefix, port: port ?? listening.port, onLoss });
    undo.push(() => started.stop());
    const inside = { host: gatewayAddress(prefix), port: listening.port };
    if (!["0.0.0.0", "::"].includes(listen.host)) await server.listen(inside);
    const directions = {
      "tunnel-key": started.publicKey,
      "tunnel-port": String(port ?? advertised.port),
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
  const enrollments = new Enrollments({ store, proofs, issuer, tunnel, pendingSeconds });
  const images = new ImageDesk(config.images ? servedImages(config.images) : undefined, store);
  answer = router({
    agent,
    folder,
    proofs,
    enrollments,
    images,
    prefix: config.tunnel === false ? undefined : tunnel.prefix,
  });

  undo.push(
    // By itself, so that a maintainer that stalls delays no revocation.
    repeat(() => deliver(store, socket)),
    repeat(async () => {
      await tunnel.sync();
      if (currentState(folder).nodes.some((node) => isOverdue(node, Date.now()))) await store.change(expireOverdue);
      await refusals.tick();
    }),
    () => server.close(),
  );
  return { info, ...controls({ store, proofs, tunnel, info, window }) };
}

/** Answers with the way to stop. */
function repeat(work: () => Promise<unknown>): Undo {
  let busy = false;
  const timer = setInterval(() => {
    if (busy) return;
    busy = true;
    void work()
      .catch(complain)
      .finally(() => (busy = false));
  }, TICK_MS);
  return () => clearInterval(timer);
}

function complain(error: unknown): void {
  console.error(messageOf(error));
}
