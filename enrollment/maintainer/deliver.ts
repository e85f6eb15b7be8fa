import { connect } from "node:net";
import { resolve } from "node:path";
import { currentState } from "../state/read";
import type { Notice } from "../state/records";
import type { NodeStore } from "../state/store";
import { objectsFrom } from "./lines";

const ANSWER_MS = 10_000;
/** A longer path is cut short without a word, and would name another socket. */
const MAX_SOCKET_PATH_BYTES = 103;

export function maintainerSocket(folder: string, chosen?: string): string {
  return chosen ? resolve(chosen) : resolve(folder, "maintainer.sock");
}

export function fitsSocket(path: string): boolean {
  return Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES;
}

/**
 * Tells the maintainer what it has yet to hear, if it is up, and returns how many notices still wait. A notice is
 * forgotten only after its acknowledgement, so a crash on either side repeats it and never loses it.
 */
export async function deliver(store: NodeStore, socket = maintainerSocket(store.folder)): Promise<number> {
  const { notices } = currentState(store.folder);
  const acknowledged = notices.length > 0 && fitsSocket(socket) ? await sendNotices(socket, notices) : new Set();
  if (acknowledged.size === 0) return notices.length;
  return store.change((draft) => {
    for (const { id, node } of draft.notices.filter(({ id }) => acknowledged.has(id))) {
      draft.record("maintainer-told", { node: node.name, notice: id });
    }
    draft.notices = draft.notices.filter(({ id }) => !acknowledged.has(id));
    return draft.notices.length;
  });
}

async function sendNotices(path: string, notices: readonly Notice[]): Promise<Set<string>> {
  const acknowledged = new Set<string>();
  const socket = connect(path).on("error", () => undefined);
  const timeout = setTimeout(() => socket.destroy(), ANSWER_MS);
  try {
    const answers = objectsFrom(socket);
    for (const notice of notices) {
      socket.write(`${JSON.stringify(notice)}\n`);
      if ((await answers.next()).value?.ack !== notice.id) break;
      acknowledged.add(notice.id);
      timeout.refresh();
    }
  } catch {
    // It is down, or went down. The rest waits for the next try.
  } finally {
    clearTimeout(timeout);
    socket.destroy();
  }
  return acknowledged;
}
