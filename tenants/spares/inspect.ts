/* Asks a spare's cloud and its servers whether it is what its stack says. */
import { CLOUDS } from "../../clouds";
import type { Owned } from "../../clouds/owned";
import { messageOf } from "../../core/errors";
import { fullNameOf } from "../../engine/storage/storage";
import { spareHealthcheck } from "../../host/phases/spare";
import type { CloudServerSpec } from "../../spec/types";
import type { Login } from "../../ssh/client";
import { opsLogin } from "../../ssh/logins";
import { runPhase } from "../../ssh/run-phase";
import { takeInventory, vanishedFrom } from "../shared/cloud-inventory";
import type { Session } from "../shared/session";
import { TenantState } from "../stack/state";

const CHECK_SECONDS = 30;
/** A server that is restarting is not dead. */
const PATIENCE_MS = 45_000;

export async function withSecrets({ backend }: Session, name: string): Promise<TenantState> {
  return new TenantState(await backend.contents(fullNameOf(name), true));
}

/** By the pool's key, and to the host key that was pinned when the spare was built. */
export function loginOf(state: TenantState, label: string): Login & { hostKey: string } {
  const where = state.sshTarget(label);
  if (!where) throw new Error(`Its stack has no login to ${label}.`);
  return { ...opsLogin(where, where.ports[0] as number), hostKey: where.hostKey };
}

export interface CloudView {
  /** Whether something of the spare's is no longer listed. */
  isIncomplete: boolean;
  /** An instance that has another name than the spare gave it, as it does once it is a tenant's. */
  renamed?: Owned;
}

/** @throws If a cloud cannot be asked. */
export async function cloudViewOf({ env, signal }: Session, state: TenantState): Promise<CloudView> {
  const { spec } = state;
  const inventory = await takeInventory(state, env, signal);
  const [silence] = inventory.silent;
  if (silence) throw new Error(`${silence.service} cannot be asked: ${silence.reason}`);
  const names = (spec?.servers as CloudServerSpec[] | undefined)?.flatMap((server) =>
    spec ? CLOUDS[server.cloud].labels(spec, server) : [],
  );
  return {
    isIncomplete: vanishedFrom(state, inventory).length > 0,
    renamed: inventory.owned.find(({ kind, label }) => kind === "instance" && !names?.includes(label)),
  };
}

/** How its cloud's listing differs from its stack, if it does. */
export async function whyUnlisted(session: Session, state: TenantState): Promise<string | undefined> {
  const { isIncomplete, renamed } = await cloudViewOf(session, state);
  if (isIncomplete) return "This token's account does not list all of it.";
  return renamed && `Its instance is now named ${renamed.label}.`;
}

/**
 * Why a spare is of no use any more, if it is not. It changes nothing.
 * @throws If its stack cannot be opened or its cloud cannot be asked.
 */
export async function whyDead(session: Session, name: string): Promise<string | undefined> {
  const state = await withSecrets(session, name);
  const unlisted = await whyUnlisted(session, state);
  if (unlisted) return unlisted;
  const { images = {} } = state.dynamic("Charter")?.spare ?? {};
  for (const server of state.spec?.servers ?? []) {
    const phase = { ...spareHealthcheck(server, images[server.label] ?? []), ownSeconds: CHECK_SECONDS };
    const options = { mode: "check", patienceMs: PATIENCE_MS, signal: session.signal } as const;
    const fault = await runPhase(loginOf(state, server.label), phase, options).then(
      (steps) => steps.filter(({ status }) => status !== "ok").map(({ step }) => `Its check "${step}" fails.`)[0],
      messageOf,
    );
    session.signal?.throwIfAborted();
    if (fault) return fault;
  }
  return undefined;
}
