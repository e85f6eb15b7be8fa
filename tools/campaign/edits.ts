import { CATALOGUES, type Tenant } from "./tenant";
import type { Edit } from "./types";

const other = <T>([first, second]: [T, T], now: T): T => (now === first ? second : first);

/** What has gone wrong on the server before a repair. */
const DRIFT: Partial<Record<Edit, string>> = {
  reinstall: "dpkg --purge jq libjq1 libonig5 git git-man",
  recertify: "systemctl stop caddy && rm -r /var/lib/caddy/.local/share/caddy/certificates",
};

/** Changes a live tenant's spec or server. @returns The flags of the `up` that deals with it. */
export async function applyEdit(tenant: Tenant, edit: Edit): Promise<string[]> {
  const { shape, world } = tenant;
  const { plans, images } = CATALOGUES[tenant.cloud];
  switch (edit) {
    case "open-port":
      // Not the next port, which would merge with the last into a range.
      tenant.shape = { ...shape, openPorts: [...shape.openPorts, 7000 + 2 * shape.openPorts.length] };
      return [];
    case "resize":
      tenant.shape = { ...shape, plan: other(plans, shape.plan) };
      return [];
    case "replace":
      tenant.shape = { ...shape, image: other(images, shape.image) };
      return ["--allow-replace", tenant.role];
    case "move-sshd":
      tenant.shape = { ...shape, sshPort: other([22, 2222], shape.sshPort) };
      return [];
    case "new-env":
      tenant.shape = { ...shape, greeting: `${shape.greeting}-again` };
      return [];
    default:
      if (DRIFT[edit]) await world.console?.(tenant, DRIFT[edit]);
      return ["--repair"];
  }
}
