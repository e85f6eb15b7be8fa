import { withoutDefaults } from "../../spec/defaults";
import type { TenantSpec } from "../../spec/types";
import type { TenantState } from "../stack/state";
import { givenSpec } from "../stack/vpn-peers";
import type { CommonOptions } from "../types";
import { withSession } from "./session";

/** The spec that a tenant was last given, as input: without added peers, and without the defaults that it took. */
export function storedInput(state: TenantState | undefined): TenantSpec | undefined {
  if (!state?.spec) return undefined;
  return withoutDefaults({ spec: givenSpec(state.spec, state), defaulted: state.defaulted }, []);
}

export function readStoredInput(slug: string, options: CommonOptions): Promise<TenantSpec | undefined> {
  return withSession({ ...options, slug }, async ({ stacks }) => storedInput(await stacks.state(slug)));
}
