import { withoutDefaults } from "../spec/defaults";
import type { TenantSpec } from "../spec/types";
import { givenSpec } from "./operations/vpn-peers";
import { withSession } from "./session";
import type { TenantState } from "./stacks/state";
import type { CommonOptions } from "./types";

/** The spec that a tenant was last given, as input: without added peers, and without the defaults that it took. */
export function storedInput(state: TenantState | undefined): TenantSpec | undefined {
  if (!state?.spec) return undefined;
  return withoutDefaults({ spec: givenSpec(state.spec, state), defaulted: state.defaulted }, []);
}

export function readStoredInput(slug: string, options: CommonOptions): Promise<TenantSpec | undefined> {
  return withSession({ ...options, slug }, async ({ backend }) => storedInput(await backend.state(slug)));
}
