import { openTenantLog } from "../../audit/locate";
import { type AuditFields, REVOCATION } from "../../audit/records";
import type { TenantSpec } from "../../spec/types";
import { historyOf } from "../../state/record";
import { GENERATED } from "../resource-names";
import type { Handler } from "./handler";

export interface HealthyInputs {
  slug: string;
  /** The accepted spec and its revision at the time. */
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

/** Appends under the id of the log's last run. Under plain Pulumi this process would otherwise make up an id of its own. */
export async function appendToLastRun(slug: string, entry: AuditFields): Promise<void> {
  const log = openTenantLog(slug, process.env, { createKey: false });
  await log.append({ ...entry, run: (await historyOf(log, process.env)).run });
}

/** A tenant's last resource. That it exists says that the tenant was once healthy, whatever failed since. */
export const healthy: Handler<HealthyInputs, object> = {
  isStale: (stored, inputs) =>
    stored.revision !== inputs.revision ||
    stored.spec !== inputs.spec ||
    `${stored.executions}` !== `${inputs.executions}`,
  async derive({ slug, spec }, stored) {
    const replaced = stored ? replacedSecrets(stored.spec, spec) : [];
    if (replaced.length > 0) await appendToLastRun(slug, { kind: REVOCATION, replaced });
    return {};
  },
};
