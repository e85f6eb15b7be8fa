import { randomBytes } from "node:crypto";
import { type StoredSpare, spareIdOf, spareName } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import { type Session, withTenantLock } from "../shared/session";
import type { CommonOptions, TenantResult } from "../types";
import { apply } from "../up/apply";
import { recordEnd, recordStart } from "../up/start-and-end";
import { undo } from "../up/undo";
import { spareSpecOf } from "./fit";
import { withSpareLock } from "./lock";

/** Several spares are worked on at once, so each event names its own. */
export function optionsFor(name: string, { emit, warn, signal }: Session, { env }: CommonOptions): CommonOptions {
  const spare = `spare ${spareIdOf(name)}`;
  return {
    env,
    signal,
    onProgress(event) {
      if (event.type === "phase") emit({ ...event, server: `${spare} ${event.server}` });
      else if (event.type === "resource") emit({ ...event, what: `${event.what} of ${spare}` });
      else if (event.type === "warning") warn(`${name}: ${event.message}`);
      else emit({ type: "note", message: `${name}: ${event.message}` });
    },
  };
}

/** Builds one spare as `up` builds a tenant, up to its hardening. One that fails is rolled back. */
export function buildSpare(
  outer: Session,
  options: CommonOptions,
  wanted: TenantSpec,
  about: Omit<StoredSpare, "createdAt">,
): Promise<TenantResult> {
  const name = spareName(randomBytes(5).toString("hex"));
  return withSpareLock(outer, name, "build", () =>
    withTenantLock(name, "spares fill", optionsFor(name, outer, options), async (session) => {
      const stack = await session.stacks.newStack(name);
      const run = await recordStart(session, {
        ...{ spec: spareSpecOf(wanted, name, session.env), defaulted: {}, options: {} },
        ...{ stack, before: await stack.read(), vanished: [] },
        spare: { ...about, createdAt: new Date().toISOString() },
      });
      const failure = await apply(run);
      return recordEnd(run, failure && (await undo(run, failure)));
    }),
  );
}
