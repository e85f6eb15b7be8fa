/* Reads the spares from their stacks. It needs no passphrase and asks no cloud. */
import { contentsOf } from "../../engine/checkpoint";
import { asExport } from "../../engine/storage/decode";
import { PROJECT, keyOfStack, partsOf } from "../../engine/storage/storage";
import { type StoredSpare, isSpareName } from "../../spec/spare";
import { sumPrices } from "../cost";
import { type Session, withSession } from "../shared/session";
import { TenantState } from "../stack/state";
import type { CommonOptions } from "../types";
import { spareHolder } from "./lock";
import type { Spare, SpareList, SpareState } from "./types";

/** Beyond this, a tenant would wait for too many upgrades. */
const OLD_MS = 7 * 86_400_000;

export interface FoundSpare {
  name: string;
  state: SpareState;
  /** Without its secrets. */
  stack: TenantState;
  stored?: StoredSpare;
}

export const isUsable = ({ state }: Pick<Spare, "state">): boolean => state === "ready" || state === "old";

function stateOf(stack: TenantState, stored: StoredSpare | undefined, doing: string | undefined): SpareState {
  if (doing === "delete") return "deleting";
  if (doing === "build") return "building";
  if (stored?.takenBy) return "taken";
  if (!stored || !stack.isHealthy) return "broken";
  return Date.now() - Date.parse(stored.createdAt) > OLD_MS ? "old" : "ready";
}

/**
 * A spare as it is now, or undefined if it has gone.
 * @param isLocked Whether the caller holds its lock, which then says nothing of its state.
 */
export async function readSpare(session: Session, name: string, isLocked = false): Promise<FoundSpare | undefined> {
  // Asked first, since a build that ends in between must not look like one that died.
  const holder = isLocked ? undefined : await spareHolder(session, name);
  const bytes = await session.backend.objects?.read(keyOfStack(name));
  if (!bytes) return undefined;
  const stack = new TenantState(contentsOf(asExport(`${bytes}`) ?? { deployment: {} }));
  const stored = stack.dynamic("Charter")?.spare;
  return { name, state: stateOf(stack, stored, holder?.doing), stack, stored };
}

/** The oldest first, of those that the session's listing of the backend has. */
export async function findSpares(session: Session): Promise<FoundSpare[]> {
  const names = (await session.stacks.names())
    .map(partsOf)
    .filter(({ project, stack }) => project === PROJECT && isSpareName(stack));
  const found = await Promise.all(names.map(({ stack }) => readSpare(session, stack)));
  const since = ({ stored }: FoundSpare): string => stored?.createdAt ?? "";
  return found.filter((spare) => spare !== undefined).sort((a, b) => since(a).localeCompare(since(b)));
}

function describe({ name, state, stack, stored }: FoundSpare): Spare {
  const servers = (stack.placement?.servers ?? []).map(({ label, role, cloud, region, plan }) => {
    const instance = stack.instance(label);
    return { label, role, cloud, region, plan, providerId: instance?.id, address: instance?.ipv4 };
  });
  const monthlyCost = stored?.monthlyCost ?? { totals: [], complete: true };
  return { name, pool: stored?.pool ?? null, state, createdAt: stored?.createdAt ?? null, servers, monthlyCost };
}

export async function spareListOf(session: Session): Promise<SpareList> {
  const spares = (await findSpares(session)).map(describe);
  const costs = spares.map(({ monthlyCost }) => monthlyCost);
  const totals = sumPrices(costs.flatMap((cost) => cost.totals));
  return { spares, monthlyCost: { totals, complete: costs.every(({ complete }) => complete) } };
}

/** Every spare of this backend, and what they cost. It asks no cloud and no server. */
export function listSpares(options: CommonOptions = {}): Promise<SpareList> {
  return withSession(options, spareListOf);
}
