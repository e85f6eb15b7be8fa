import type { AuditLog } from "../../audit/log";
import { CLOUDS } from "../../clouds";
import { ApiError } from "../../clouds/http";
import { CAPTURE_MINUTES } from "../../clouds/images";
import type { Owned } from "../../clouds/owned";
import { messageOf } from "../../core/errors";
import { poll, retry } from "../../core/retry";
import type { CloudName } from "../../spec/types";
import { asLeftover } from "../shared/cloud-inventory";
import { type Session, runOwner } from "../shared/session";
import type { Leftover } from "../types";
import { recordEvent } from "./audit-log";
import { bakeIdOf, builderLabel, lockOf } from "./labels";
import { requireClient } from "./plan";

const PASSES = 5;

type Unwanted = Leftover & Pick<Owned, "remove">;

/** As a cloud answers about a server that it is still creating or capturing. */
function isBusy(error: unknown): boolean {
  return (
    error instanceof ApiError && (error.status === 423 || (error.status === 400 && /\bbusy\b/i.test(error.message)))
  );
}

async function removePatiently({ emit, note }: Session, item: Unwanted): Promise<void> {
  const step = { type: "resource", action: "delete", what: `${item.cloud} ${item.kind} ${item.label}` } as const;
  const delayMs = (attempt: number): number => {
    if (attempt === 1) note(`The cloud is still at work on ${item.label}. Waiting to delete it.`);
    return Math.min(attempt * 500, 5000);
  };
  emit({ ...step, state: "started" });
  try {
    await retry(() => item.remove(), { delayMs, timeoutMs: CAPTURE_MINUTES * 60_000, retryIf: isBusy });
  } catch (error) {
    emit({ ...step, state: "failed" });
    throw error;
  }
  emit({ ...step, state: "done" });
}

/**
 * Deletes what `list` shows until it shows nothing, and gives what is left. It takes no signal, and throws nothing.
 * @param unseen What to report if the cloud never answers.
 */
async function deleteListed(session: Session, list: () => Promise<Unwanted[]>, unseen: Leftover): Promise<Leftover[]> {
  let left = [unseen];
  let lastError: unknown;
  const isCleared = async (pass: number): Promise<boolean> => {
    try {
      const listed = await list();
      left = listed.map(asLeftover);
      // A failure ends the pass, so a server that stays keeps its firewall.
      if (pass <= PASSES) for (const item of listed) await removePatiently(session, item);
    } catch (error) {
      lastError = error;
    }
    return left.length === 0;
  };
  if (await poll(isCleared, { attempts: PASSES + 1, delayMs: (pass) => (pass > 1 ? pass * 500 : 0) })) return [];
  if (lastError) session.warn(messageOf(lastError));
  return left;
}

/** A builder's server, firewall and key. */
export function clearBuilder(session: Session, cloud: CloudName, bakeId: string): Promise<Leftover[]> {
  const client = requireClient(cloud, session.env);
  const list = async (): Promise<Owned[]> => (await CLOUDS[cloud].owned(client, bakeId)).filter(bakeIdOf);
  return deleteListed(session, list, { cloud, kind: "instance", id: "unknown", label: builderLabel(bakeId) });
}

/** The images that `isUnwanted` picks among the baked ones. */
export function clearImages(
  session: Session,
  cloud: CloudName,
  isUnwanted: (image: { image: string; bakeId: string }) => boolean,
  label: string,
): Promise<Leftover[]> {
  const [{ images }, client] = [CLOUDS[cloud], requireClient(cloud, session.env)];
  const list = async (): Promise<Unwanted[]> =>
    (await images.list(client))
      .filter(isUnwanted)
      .map(({ image }) => ({ cloud, kind: "image", id: image, label, remove: () => images.remove(client, image) }));
  return deleteListed(session, list, { cloud, kind: "image", id: "unknown", label });
}

/** Deletes the builders of bakes that were killed. A bake takes its lock before it creates anything. */
export async function clearForgotten(
  session: Session,
  log: AuditLog,
  cloud: CloudName,
  installations: readonly string[],
): Promise<Leftover[]> {
  const { env, database, signal } = session;
  const client = requireClient(cloud, env, signal);
  const tagged = await Promise.all(installations.map((installation) => CLOUDS[cloud].tagged(client, installation)));
  const leftovers: Leftover[] = [];
  for (const bakeId of new Set(tagged.flat().flatMap((item) => bakeIdOf(item) ?? []))) {
    if (await runOwner(lockOf(bakeId), env, database)) continue;
    session.note(`An earlier bake was cut short, and left ${builderLabel(bakeId)} on ${CLOUDS[cloud].title}.`);
    await recordEvent(log, "clearing", { cloud, bake_id: bakeId });
    const left = await clearBuilder(session, cloud, bakeId);
    await recordEvent(log, "cleared", { cloud, bake_id: bakeId, leftovers: left });
    leftovers.push(...left);
  }
  return leftovers;
}
