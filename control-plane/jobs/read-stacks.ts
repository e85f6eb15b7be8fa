/** Reads what the backend has. It runs in a job's process. */
import type { TenantSpec } from "../../spec/types";
import { keyedDigest } from "../../state/vault";
import { PriceList, monthlyCost } from "../../tenants/cost";
import { withSession } from "../../tenants/shared/session";
import { storedInput } from "../../tenants/shared/stored-spec";
import { listSpares } from "../../tenants/spares/list";
import type { TenantState } from "../../tenants/stack/state";
import { givenSpec } from "../../tenants/stack/vpn-peers";
import { listStamped, tenantStatus } from "../../tenants/status";
import type { CommonOptions } from "../../tenants/types";
import type { Listing, Reading, StackSpec } from "./tasks";

export const prices = new PriceList();

export function stateOf(slug: string, common: CommonOptions): Promise<TenantState | undefined> {
  return withSession({ ...common, slug }, ({ stacks }) => stacks.state(slug));
}

/** It is keyed, since a spec holds secrets that may be guessed. */
export function digestOf(stored: TenantSpec | undefined, key: string): string {
  return keyedDigest(stored ?? null, key.split(" "));
}

export async function readStackSpec(slug: string, key: string, common: CommonOptions): Promise<StackSpec | undefined> {
  const state = await stateOf(slug, { ...common, signal: undefined });
  if (!state?.spec) return undefined;
  const { defaulted, healthySpec, isShared } = state;
  const digest = digestOf(storedInput(state), key);
  return { spec: givenSpec(state.spec, state), defaulted, healthySpec, isShared, digest };
}

export async function readTenant(slug: string, key: string, common: CommonOptions): Promise<Reading> {
  const stack = await readStackSpec(slug, key, common);
  const { audit, ...result } = await tenantStatus(slug, common);
  return { result, stack, cost: stack && (await monthlyCost(stack.spec, { prices })) };
}

/** Leaves out a tenant that a run is changing. */
export async function listBackend(only: string | undefined, common: CommonOptions): Promise<Listing> {
  const began = performance.now();
  const tenants = (await listStamped(common, only)).flatMap(({ result: { slug, status, stack }, stamp }) =>
    stamp && status !== "RUNNING" ? [{ slug, stamp, hasStack: stack !== undefined }] : [],
  );
  const spares = only === undefined ? await listSpares(common) : undefined;
  return { tenants, spares, tookMs: performance.now() - began };
}
