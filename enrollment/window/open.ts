import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { AuditLog } from "../../audit/log";
import { InputError, messageOf } from "../../core/errors";
import { type UndoSteps, undoAll } from "../../core/undo";
import { openCatalogue } from "../boot/catalogue";
import { startTftp } from "../boot/tftp";
import { type Endpoint, formatEndpoint } from "../endpoint";
import { launchGateway } from "../gateway/launch";
import { announce, clearAnnouncement } from "../gossip/announce";
import { serfFrom } from "../gossip/serf";
import { CONTENTS, issuerIn } from "../organisation/contents";
import { type TokenAccess, authorise, pull } from "../organisation/keys";
import { windowFolder } from "../paths";
import { type StateOptions, enrollmentLog } from "../state";
import { claimWindow } from "./claim";
import { unlessAborted } from "./interruptions";
import { WindowMonitor, adminsOf, signersOf } from "./monitor";
import { fillScratch, tmpfsOf, wipeScratch } from "./scratch";
import { serveControls } from "./socket";
import { stateOf } from "./state";
import type { Closing, WindowHooks, WindowStatus } from "./types";

export interface WindowSettings {
  listen: Endpoint;
  advertise?: Endpoint;
  /** @default the policy's longest */
  seconds?: number;
  announce: boolean;
  tunnel: boolean;
  /** The first two numbers of the tunnel's range. */
  tunnelPrefix?: string;
  pendingSeconds?: number;
  /** Where to serve the images by TFTP. */
  tftp?: string;
  /** Of this hiveforge. */
  version: string;
}

export interface OpenWindow {
  status: WindowStatus;
  /** Resolves once nothing of the window is left. */
  closed: Promise<Closing>;
}

interface Opening {
  window: string;
  state: StateOptions;
  log: AuditLog;
  undo: UndoSteps;
}

export async function openWindow(
  access: TokenAccess,
  settings: WindowSettings,
  hooks: WindowHooks,
): Promise<OpenWindow> {
  const { env } = access;
  const state = stateOf(env);
  const window = randomUUID();
  const [log, claim] = [enrollmentLog(state), await claimWindow(env, window)];
  const undo: UndoSteps = [];
  try {
    // The crashed window's notice has expired already. This only removes its Serf tag.
    if (claim.crashed && settings.announce) await clearAnnouncement(serfFrom(env)).catch(() => undefined);
    const monitor = await start(access, settings, hooks, { window, state, log, undo });
    const status = await monitor.controls.status();
    const { admin, address, closesAt } = status;
    await log.append({ kind: "window-opened", window, admin, address, closes_at: closesAt });
    undo.push(await serveControls(windowFolder(env), monitor.controls));
    const closed = monitor.watch().then(async (closing): Promise<Closing> => {
      const failures = await undoAll([
        () => claim.release(),
        () => log.append({ kind: "window-closed", window, ...closing }),
        ...undo,
      ]);
      return failures.length === 0 ? closing : { reason: "failure", detail: failures.join(" ") };
    });
    return { status, closed };
  } catch (error) {
    const refusal = { kind: "window-refused", window, error: messageOf(error) };
    for (const failure of await undoAll([() => claim.release(), () => log.append(refusal), ...undo]))
      hooks.warn?.(failure);
    throw error;
  }
}

async function start(
  access: TokenAccess,
  settings: WindowSettings,
  hooks: WindowHooks,
  { window, state, log, undo }: Opening,
): Promise<WindowMonitor> {
  const { env } = access;
  const { signal } = hooks;
  tmpfsOf(env);
  const authorised = await unlessAborted(signal, authorise(access));
  const { organisation, token } = authorised;
  const { policy } = organisation;
  undo.push(() => token.forget());
  const seconds = settings.seconds ?? policy.windowSeconds;
  if (seconds > policy.windowSeconds) {
    throw InputError.at("--for", `the policy allows a window of ${policy.windowSeconds} s at most.`);
  }

  const { files, faults } = await unlessAborted(signal, pull(env, authorised));
  const warnings = faults.map(({ message }) => `${message} \`hiveforge-admin publish\` repairs the stores.`);
  const warn = (message: string): void => {
    if (!warnings.includes(message)) warnings.push(message);
    hooks.warn?.(message);
  };
  const [issuer, published] = [issuerIn(files, organisation), String(files.get(CONTENTS.version))];
  if (published !== settings.version) {
    warnings.push(`The gateway is that of hiveforge ${published}. \`hiveforge-admin publish\` renews it.`);
  }
  // The gateway is handed the CA's key, which therefore is in no file at all.
  files.delete(CONTENTS.caKey);
  undo.push(() => wipeScratch(env));
  const scratch = fillScratch(env, files);
  files.clear();

  const images = join(scratch, CONTENTS.images);
  const approvals = join(state.folder, "approvals");
  const catalogue = await openCatalogue({
    folder: images,
    policy: policy.signing,
    signers: signersOf(organisation),
    approvals,
    env,
  });
  const openedAt = new Date();
  const until = new Date(openedAt.getTime() + seconds * 1000);
  let monitor: WindowMonitor | undefined = undefined;
  const config = {
    organisation: organisation.name,
    window,
    state,
    issuer,
    admins: adminsOf(organisation),
    listen: settings.listen,
    advertise: settings.advertise,
    tunnel: settings.tunnel && { prefix: settings.tunnelPrefix },
    pendingSeconds: settings.pendingSeconds,
    images,
  };
  const gateway = await launchGateway(join(scratch, CONTENTS.gateway), config, {
    closesAt: until.toISOString(),
    admits: async (enrolling) => monitor?.admits(enrolling) ?? false,
  });
  undo.push(() => gateway.close());
  if (!gateway.closesAt) {
    warnings.push("The published gateway keeps no deadline of its own. `hiveforge-admin publish` renews it.");
  }
  if (settings.tftp) {
    const tftp = await startTftp({ catalogue, folder: join(scratch, "tftp"), listen: settings.tftp, env });
    undo.push(() => tftp.stop());
  }

  const notice = { organisation: organisation.id, gateway: `https://${gateway.address}`, until };
  const announcement = settings.announce
    ? await announce({ ...notice, serf: serfFrom(env), admin: token, onTrouble: warn })
    : undefined;
  // Together, so that a Serf agent that hangs does not keep the gateway listening.
  undo.push(() => Promise.all([announcement?.retract(), gateway.close()]));
  signal.throwIfAborted();

  const facts = {
    id: window,
    organisation: organisation.name,
    organisationId: organisation.id,
    admin: authorised.admin.name,
    pid: process.pid,
    openedAt: openedAt.toISOString(),
    closesAt: until.toISOString(),
    serve: policy.serve,
    address: gateway.address,
    advertised: settings.advertise !== undefined,
    listening: formatEndpoint(gateway.listening),
    fingerprint: gateway.fingerprint,
    tunnel: settings.tunnel,
    announcedAs: announcement?.node ?? null,
    scratch,
    warnings,
  };
  monitor = new WindowMonitor({ env, authorised, gateway, catalogue, log, hooks: { signal, warn } }, facts);
  return monitor;
}
