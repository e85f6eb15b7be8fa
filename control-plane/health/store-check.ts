import type { Sql } from "../../database/sql";
import type { CheckResult } from "../../tenants/check";
import { wasInUse } from "../../tenants/check/findings";
import { storable } from "../db/queries";
import { inApiTerms } from "../fleet/api-terms";
import type { Ended } from "../operations/types";
import type { Plane } from "../plane";
import { type Problem, messageFor, problemsAfterCheck } from "./decide";
import { IS_BUILT, observe, watchOf } from "./watches";

/** Keeps what a check found, and tells of a full disk or a certificate near its end. */
export async function storeCheck(
  { log }: Plane,
  tx: Sql,
  { tenant: { slug }, operation, outcome }: Ended<null, CheckResult>,
): Promise<void> {
  await tx.query(
    `INSERT INTO plane_watches (slug) SELECT slug FROM plane_tenants WHERE slug = $1 AND ${IS_BUILT} ON CONFLICT DO NOTHING`,
    [slug],
  );
  const watch = await watchOf(tx, slug);
  if (!watch) return;
  if (outcome.value && wasInUse(outcome.value)) {
    const soon = "UPDATE plane_watches SET check_at = least(check_at, now() + interval '15 minutes') WHERE slug = $1";
    if (operation.scheduled) await tx.query(soon, [slug]);
    return;
  }
  let findings: string[];
  let problems: Problem[];
  if (outcome.thrown) {
    const message = storable(`It could not be checked. ${inApiTerms(outcome.thrown.message)}`);
    findings = [message];
    problems = [{ kind: "unchecked", message }, ...watch.problems.filter(({ kind }) => kind !== "unchecked")];
  } else {
    findings = outcome.value.findings.map(messageFor);
    problems = problemsAfterCheck(watch.problems, outcome.value);
  }
  const lastCheck = JSON.stringify({ at: new Date(), ok: findings.length === 0, findings });
  await tx.query("UPDATE plane_watches SET last_check = $2::text::json WHERE slug = $1", [slug, lastCheck]);
  for (const alert of await observe(tx, watch, { problems })) log(alert);
}
