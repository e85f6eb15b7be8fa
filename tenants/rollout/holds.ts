import { actorOf } from "../../audit/author";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { requireSlug } from "../../state/tenant-lock";
import { isInForce } from "./outcomes";
import { type Storage, withStorage } from "./storage";
import type { Hold } from "./types";

export const MAX_REASON_LENGTH = 200;
const PREFIX = "hold.";

/** @throws InputError if the reason is empty or the end has passed. */
export function newHold(reason: string, until: string | null | undefined, by: string): Hold {
  if (!reason.trim() || reason.length > MAX_REASON_LENGTH || /[\p{Cc}\p{Cs}]/u.test(reason)) {
    throw InputError.at("reason", `must be one line of 1 to ${MAX_REASON_LENGTH} characters. Say why it is held.`);
  }
  if (typeof until === "string" && !(Date.parse(until) > Date.now())) {
    throw InputError.at("until", "must be a time in the future. Leave it out to hold the tenant until it is released.");
  }
  return { reason: reason.trim(), by, at: new Date().toISOString(), until: until ? new Date(until).toJSON() : null };
}

export const readHold = (storage: Storage, slug: string): Promise<Hold | undefined> => storage.read(PREFIX + slug);

export function storeHold(env: Environment, slug: string, hold: Hold | null): Promise<void> {
  const name = PREFIX + requireSlug(slug);
  return withStorage(env, (storage) => (hold ? storage.write(name, hold) : storage.remove(name)));
}

export interface HoldOptions {
  env?: Environment;
  reason: string;
  /** When it ends by itself, in ISO 8601. @default never */
  until?: string;
}

/** Keeps a tenant out of every rollout, the control plane's too. It does not stop an `up`. */
export async function holdTenant(slug: string, { env = process.env, reason, until }: HoldOptions): Promise<Hold> {
  const hold = newHold(reason, until, actorOf(env));
  const { tenantState, withSession } = await import("../shared/session.js");
  await withSession({ env, slug }, (session) => tenantState(session, requireSlug(slug)));
  await storeHold(env, slug, hold);
  return hold;
}

export function releaseHold(slug: string, { env = process.env }: { env?: Environment } = {}): Promise<void> {
  return storeHold(env, slug, null);
}

/** The holds that are in force. */
export function listHolds({ env = process.env }: { env?: Environment } = {}): Promise<(Hold & { slug: string })[]> {
  return withStorage(env, async (storage) => {
    const holds: (Hold & { slug: string })[] = [];
    for (const slug of await storage.list(PREFIX)) {
      const hold = await readHold(storage, slug);
      if (isInForce(hold)) holds.push({ slug, ...hold });
    }
    return holds;
  });
}
