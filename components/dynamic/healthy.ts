import { openTenantLog } from "../../audit/locate";
import { REVOCATION } from "../../audit/records";
import type { TenantSpec } from "../../spec/types";
import { GENERATED } from "../resource-names";
import { type Handler, isManagedRun } from "./handler";

export interface HealthyInputs {
  slug: string;
  /** The charter's revision and spec at the time. */
  revision: number;
  spec: string;
  /** The ids of the health checks that passed. */
  executions: string[];
}

/** The secrets that an edit of the spec has given, changed or taken out. A restore must not undo that. */
function replacedSecrets(before: string, after: string): string[] {
  const [old, spec] = [before, after].map((json) => JSON.parse(json) as TenantSpec);
  return (["serverSecret", "registryPassword"] as const).flatMap((key) =>
    old?.[key] === spec?.[key] ? [] : [GENERATED[key]],
  );
}

/** A tenant's last resource. That it exists says that the tenant was once healthy, whatever failed since. */
export const healthy: Handler<HealthyInputs, object> = {
  isStale: (stored, inputs) =>
    stored.revision !== inputs.revision ||
    stored.spec !== inputs.spec ||
    `${stored.executions}` !== `${inputs.executions}`,
  async derive({ slug, spec }, stored) {
    const replaced = stored ? replacedSecrets(stored.spec, spec) : [];
    const entries = [
      ...(replaced.length > 0 ? [{ kind: REVOCATION, replaced }] : []),
      ...(isManagedRun() ? [] : [{ kind: "run", event: "finished", status: "ACTIVE" }]),
    ];
    if (entries.length > 0) {
      const log = openTenantLog(slug, process.env, { createKey: false });
      const last = await log.findLast(() => true);
      await log.append(...entries.map((entry) => ({ ...entry, run: last?.run })));
    }
    return {};
  },
};
