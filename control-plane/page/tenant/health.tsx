import type { VNode } from "preact";
import type { HealthDetails } from "../../health/views";
import type { TenantStatus } from "../../views";
import { post, tenantPath } from "../data/api";
import { useAction, useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { counted, stamp } from "../format";
import { Ago, Day, Facts, HealthBadge } from "../parts/facts";
import { Listed, Loaded, Refused, Section } from "../parts/states";
import { Table } from "../parts/table";
import { isBuilt } from "./actions";
import { OperationNotice, useOperations } from "./operations";

const REFRESH_MS = 10_000;

function Details({ health, fetchedAt, certificateExpiresAt, lastCheck }: HealthDetails): VNode {
  const none = <span class="muted">None</span>;
  const problems = health?.problems.map(({ message }) => message) ?? [];
  const findings = lastCheck?.findings.filter((finding) => !problems.includes(finding)) ?? [];
  const facts = {
    Site: health ? (
      <>
        <HealthBadge state={health.state} /> since {stamp(health.since)}
        <small>{health.detail}</small>
      </>
    ) : (
      <span class="muted">Not watched</span>
    ),
    "Last fetched": fetchedAt ? <Ago time={fetchedAt} /> : none,
    "Certificate ends": certificateExpiresAt ? <Day time={certificateExpiresAt} /> : none,
    "Last check": lastCheck ? (
      <>
        {lastCheck.ok ? "Passed" : "Found faults"} <Ago time={lastCheck.at} />
      </>
    ) : (
      none
    ),
  };
  return (
    <>
      <Listed tone="warn" title={counted(problems.length, "problem")} items={problems} />
      <Listed tone="warn" title="What the last check found" items={findings} />
      <Facts facts={facts} />
    </>
  );
}

export function Health({ tenant }: { tenant: TenantStatus }): VNode {
  const { slug } = tenant;
  const details = useResource<HealthDetails>(tenantPath(slug, "/health"), REFRESH_MS);
  const { latest, isUnderWay, reload } = useOperations(slug, ["check"], details.reload);
  const { run, isBusy, error } = useAction();
  const isChecking = isBusy || isUnderWay("check");
  const check = (): void => void (isChecking || run(() => post(tenantPath(slug, "/check")).finally(reload)));
  const button = useCanChange() && isBuilt(tenant) && (
    <button aria-disabled={isChecking} onClick={check}>
      Check now
    </button>
  );
  return (
    <Loaded resource={details} what="its health">
      {(data) => (
        <>
          <Details {...data} />
          <Refused title="Not checked" error={error} />
          {latest.map((operation) => (
            <OperationNotice key={operation.id} operation={operation} name="The check" />
          ))}
          <Section title="History" remark="Newest first" actions={button}>
            {data.history.length === 0 ? (
              <p class="padded muted">Nothing has been seen of its site yet.</p>
            ) : (
              <Table
                label="Changes of health"
                rows={data.history}
                keyOf={({ at, state }) => at + state}
                columns={{
                  From: ({ at }) => stamp(at),
                  Site: ({ state }) => <HealthBadge state={state} />,
                  Cause: ({ detail }) => detail,
                }}
              />
            )}
          </Section>
        </>
      )}
    </Loaded>
  );
}
