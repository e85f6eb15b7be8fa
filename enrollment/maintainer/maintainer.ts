import { once } from "node:events";
import { chmodSync, lstatSync, rmSync } from "node:fs";
import { type Socket, connect, createServer } from "node:net";
import { join } from "node:path";
import { InputError, hasCode, messageOf } from "../../core/errors";
import { acquireLock } from "../../core/file-lock";
import { ifPresent } from "../../core/files";
import { privateFolder } from "../../core/home";
import type { Lock } from "../../core/lock";
import { pause } from "../../core/retry";
import { type Notice, notice } from "../state/records";
import { type StateOptions, NodeStore } from "../state/store";
import { deliver, fitsSocket, maintainerSocket } from "./deliver";
import { objectsFrom } from "./lines";
import { readMembers, recordNotice } from "./members";

const POLL_MS = 1_000;

export interface MaintainerOptions {
  state: StateOptions;
  socket?: string;
  /** It runs until this is aborted. */
  signal: AbortSignal;
  onTrouble(message: string): void;
  onListening?(socket: string): void;
  /** Called once for each notice, after it is on disk. */
  onNews?(notice: Notice): void;
}

/** The maintainer that we ship. It keeps `members.json`, and fetches by itself what it missed while it was down. */
export async function maintain(options: MaintainerOptions): Promise<void> {
  const folder = privateFolder(options.state.folder);
  const path = socketOf(options);
  const lock = await lockMaintainer(folder);
  const callers = new Set<Socket>();
  const server = createServer((caller) => {
    callers.add(caller.on("close", () => callers.delete(caller)));
    receiveNotices(caller, folder, options).catch(
      (error: unknown) => options.signal.aborted || options.onTrouble(messageOf(error)),
    );
  });
  try {
    readMembers(folder);
    await clearStale(path);
    await once(server.listen(path), "listening").catch((error: unknown) => {
      throw InputError.at(
        path,
        `cannot be listened on (${messageOf(error)}). Check that its folder exists and is yours.`,
      );
    });
    chmodSync(path, 0o600);
    options.onListening?.(path);
    await keepDelivering(options, path);
  } finally {
    server.close();
    for (const caller of callers) caller.destroy();
    await lock.release();
  }
}

/** Keeps passing notices on to whichever maintainer has the socket, with a window open or not. */
export async function relay(options: MaintainerOptions): Promise<void> {
  const path = socketOf(options);
  const lock = await lockMaintainer(privateFolder(options.state.folder));
  await keepDelivering(options, path).finally(() => lock.release());
}

/** A notice is forgotten at its first acknowledgement, so of two maintainers each would miss some. */
function lockMaintainer(folder: string): Promise<Lock> {
  return acquireLock(join(folder, "maintainer.lock"), {
    waitMs: 0,
    refusal: ({ pid }) => InputError.at(folder, `A maintainer is already running, as process ${pid}. Stop that first.`),
  });
}

async function keepDelivering({ state, signal, onTrouble }: MaintainerOptions, path: string): Promise<void> {
  const store = new NodeStore(state);
  let lastTrouble = "";
  while (!signal.aborted) {
    const trouble = await deliver(store, path).then(() => "", messageOf);
    if (trouble && trouble !== lastTrouble) onTrouble(trouble);
    lastTrouble = trouble;
    await pause(POLL_MS, signal);
  }
}

function socketOf({ state, socket }: MaintainerOptions): string {
  const path = maintainerSocket(state.folder, socket);
  if (fitsSocket(path)) return path;
  throw InputError.at(path, "is too long a path for a socket. Give a shorter one with --socket.");
}

async function receiveNotices(caller: Socket, folder: string, { onNews }: MaintainerOptions): Promise<void> {
  for await (const line of objectsFrom(caller)) {
    const { data } = notice.safeParse(line);
    if (!data) throw new Error("A caller sent something that is not a notice.");
    if (recordNotice(folder, data)) onNews?.(data);
    caller.write(`${JSON.stringify({ ack: data.id })}\n`);
  }
}

/** Removes the socket of a maintainer that was killed, and nothing else. */
async function clearStale(path: string): Promise<void> {
  const stats = ifPresent(() => lstatSync(path));
  if (!stats) return;
  const probe = stats.isSocket() ? connect(path) : undefined;
  const isDead =
    probe &&
    (await once(probe, "connect").then(
      () => false,
      (error) => hasCode(error, "ECONNREFUSED"),
    ));
  probe?.destroy();
  if (!isDead) throw InputError.at(path, "is in use. Choose another socket, or pass notices to it with --relay.");
  rmSync(path);
}
