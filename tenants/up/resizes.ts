import { CLOUDS, clientOf, createdServers } from "../../clouds";
import type { RunningServer } from "../../clouds/checks";
import { RESIZE_HOURS } from "../../clouds/cloud";
import { messageOf } from "../../core/errors";
import type { CloudName, TenantSpec } from "../../spec/types";
import { type Session, confirmLock } from "../shared/session";
import type { TenantState } from "../stack/state";
import type { TenantStack } from "../stack/tenant-stack";

/** The instances that the stack has, whichever spec they came from. */
export function runningServers(state: TenantState): (RunningServer & { urn: string })[] {
  return (state.builtPlacement?.servers ?? []).flatMap(({ label, cloud, region = "", plan = "", image = "" }) => {
    const { id, urn } = state.instances.find((each) => each.cloud === cloud && each.server === label) ?? {};
    return urn ? [{ label, cloud: cloud as CloudName, region, plan, image, id, urn }] : [];
  });
}

/** The URNs of the instances that get a new plan. A plugin resizes one by what the stack says, so they need a refresh first. */
export function aboutToResize(state: TenantState, spec: TenantSpec): string[] {
  return runningServers(state)
    .filter(({ label, plan }) => createdServers(spec).some((server) => server.label === label && server.plan !== plan))
    .map(({ urn }) => urn);
}

/** Waits for each resize that goes on though its plugin has given up, and refreshes the stack. Says whether there was one. */
export async function awaitResizes(session: Session, stack: TenantStack, spec: TenantSpec): Promise<boolean> {
  const state = await stack.read();
  const resized = aboutToResize(state, spec);
  const waits = runningServers(state).map(async ({ label, cloud, id = "", urn }) => {
    const client = clientOf(CLOUDS[cloud], session.env, session.signal);
    const isResizing = async (): Promise<boolean> => Boolean(client && (await CLOUDS[cloud].isResizing?.(client, id)));
    if (!client || !resized.includes(urn) || !(await isResizing())) return [];
    session.note(`${CLOUDS[cloud].title} is still resizing ${label}. Waiting for it.`);
    await client.waitUntil({ what: `resize ${label}`, minutes: RESIZE_HOURS * 60 }, async () => !(await isResizing()));
    return [urn];
  });
  try {
    const target = (await Promise.all(waits)).flat();
    if (target.length > 0) await stack.refresh({ target });
    return target.length > 0;
  } catch (error) {
    session.warn(messageOf(error));
    return false;
  }
}

/** A plugin turns a server off to change its plan, and leaves it off if the change then fails or is cut short. */
export async function startStoppedServers(session: Session, state: TenantState): Promise<void> {
  const { spec, healthySpec } = state;
  if (!spec || !healthySpec) return;
  for (const { label, cloud, plan } of createdServers(spec)) {
    const oldPlan = createdServers(healthySpec).find((server) => server.label === label)?.plan ?? plan;
    const instance = state.instance(label);
    const client = clientOf(CLOUDS[cloud], session.env);
    if (oldPlan === plan || instance?.cloud !== cloud || !client) continue;
    await confirmLock(session.lock);
    await CLOUDS[cloud].powerOn(client, instance.id).then(
      (wasOff) => wasOff && session.note(`Started ${label}, which a change of its plan had left off.`),
      (error: unknown) => session.warn(`${label} may be off; the next \`up\` starts it. ${messageOf(error)}`),
    );
  }
}
