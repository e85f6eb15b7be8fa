import { CATALOGUES } from "./tenant";
import type { Trial } from "./trial";
import type { Edit } from "./types";

const other = <T>([first, second]: [T, T], now: T): T => (now === first ? second : first);

/** What has gone wrong on the server before a repair. */
const DRIFT: Partial<Record<Edit, string>> = {
  reinstall: "dpkg --purge jq libjq1 libonig5 git git-man",
  recertify: "systemctl stop caddy && rm -r /var/lib/caddy/.local/share/caddy/certificates",
};

/** Changes a live tenant's spec or server. @returns The flags of the `up` that deals with it. */
export async function applyEdit({ world, tenant }: Trial, edit: Edit): Promise<string[]> {
  const { values } = tenant;
  const { plans, images } = CATALOGUES[tenant.cloud];
  switch (edit) {
    case "open-port":
      // Not the next port, which would merge with the last into a range.
      tenant.values = { ...values, openPorts: [...values.openPorts, 7000 + 2 * values.openPorts.length] };
      return [];
    case "resize":
      tenant.values = { ...values, plan: other(plans, values.plan) };
      return [];
    case "replace":
      tenant.values = { ...values, image: other(images, values.image) };
      return ["--allow-replace", tenant.role];
    case "move-sshd":
      tenant.values = { ...values, sshPort: other([22, 2222], values.sshPort) };
      return [];
    case "new-env":
      tenant.values = { ...values, greeting: `${values.greeting}-again` };
      return [];
    default:
      if (DRIFT[edit]) await world.console?.(tenant, DRIFT[edit]);
      return ["--repair"];
  }
}
