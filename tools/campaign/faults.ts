import { sendSignal } from "../../core/process";
import type { Fault } from "../../lab";
import { NEW_ORDER_PATH } from "../../lab/tls/pebble";
import { type DiskName, Disks } from "./disks";
import { engineOf, schedule } from "./moments";
import { REQUESTS } from "./requests";
import type { Tenant } from "./tenant";
import type { Trial } from "./trial";
import type { ApiFault, Case, FaultName } from "./types";
import type { Injected } from "./worlds/world";

/** A 429 outlasts the retries of Cloudflare's plugin and not those of the others. A 500 lasts for the whole run. */
const API_EFFECTS: Record<ApiFault, Omit<Fault, "service">> = {
  "api-429": { effect: "throttle", seconds: 0, times: 3 },
  "api-500": { effect: "fail", status: 500 },
  "lost-reply": { effect: "lose-reply", times: 1 },
};

const isApiFault = (fault: FaultName): fault is ApiFault => fault in API_EFFECTS;

function signal(pid: number | undefined, name: NodeJS.Signals): Injected {
  const wasSent = pid !== undefined && sendSignal(pid, name);
  return { remove: async () => wasSent };
}

function fill(tenant: Tenant, disks: readonly DiskName[]): Injected {
  for (const disk of disks) tenant.disks.fill(disk);
  return {
    async remove() {
      tenant.disks.free();
      return tenant.lastRunSaid(/ENOSPC|no space left/i);
    },
  };
}

async function inject({ world, tenant }: Trial, fault: Exclude<FaultName, ApiFault>): Promise<Injected> {
  switch (fault) {
    case "sigint-command":
      return signal(tenant.command?.process.pid, "SIGINT");
    case "sigkill-command":
      return signal(tenant.command?.process.pid, "SIGKILL");
    case "sigint-engine":
      return signal(engineOf(tenant), "SIGINT");
    case "sigkill-engine":
      return signal(engineOf(tenant), "SIGKILL");
    case "full-local-disk":
      return fill(tenant, Disks.ALL);
    case "full-audit-disk":
      return fill(tenant, ["audit"]);
    case "full-state-disk":
      return fill(tenant, ["state"]);
    case "acme-429":
      return world.addFault(tenant, { service: "acme", effect: "throttle", seconds: 3600 });
    case "acme-500":
      return world.addFault(tenant, { service: "acme", path: NEW_ORDER_PATH, effect: "fail", times: 2 });
    case "slow-dns":
      // Longer than the product waits for an answer.
      return world.addFault(tenant, { service: "dns", effect: "stall", seconds: 3, times: 10 });
    case "cut-database": {
      const wasCut = await tenant.storage.cut();
      return { remove: async () => wasCut };
    }
    default:
      return world.injectOnServer(tenant, fault);
  }
}

/** Sets a case's fault for the tenant's next run. */
export async function prepareFault(trial: Trial, { fault, moment }: Pick<Case, "fault" | "moment">): Promise<Injected> {
  const { world, tenant, leaks } = trial;
  if (isApiFault(fault)) {
    if (moment.at !== "request") throw new Error(`The fault ${fault} needs a request.`);
    return world.addFault(tenant, { ...REQUESTS[moment.request], ...API_EFFECTS[fault] });
  }
  const over = new AbortController();
  let injected: Promise<Injected> | undefined;
  const trigger = (): void => {
    leaks.noteState();
    injected = inject(trial, fault);
    // `remove` reports it.
    injected.catch(() => undefined);
  };
  await schedule(trial, moment, trigger, over.signal);
  await injected;
  return {
    async remove() {
      over.abort();
      return (await (await injected)?.remove()) ?? false;
    },
  };
}
