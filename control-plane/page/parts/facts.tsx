/** A tenant's facts, as both the fleet and its own view show them. */
import type { ComponentChildren, VNode } from "preact";
import type { Health } from "../../health/views";
import type { TenantSummary } from "../../views";
import { now } from "../data/api";
import { useNow } from "../data/hooks";
import { HEALTH, STATUSES, type Status, counted, fromNow, fullTime, money, utcDay } from "../format";
import { Icon } from "./icon";

interface Props {
  tenant: TenantSummary;
}

const SOON_MS = 7 * 86_400_000;

export function StatusBadge({ status }: { status: Status }): VNode {
  return <span class={`badge dotted ${STATUSES[status].tone}`}>{STATUSES[status].label}</span>;
}

export function HealthBadge({ state }: Pick<Health, "state">): VNode {
  return <span class={`badge dotted ${HEALTH[state].tone}`}>{HEALTH[state].label}</span>;
}

export function SiteHealth({ tenant: { health } }: Props): VNode {
  if (!health) return <span class="muted">Not watched</span>;
  const { state, since, detail, problems } = health;
  return (
    <>
      <span title={detail ?? undefined}>
        <HealthBadge state={state} />
      </span>
      {state === "down" && (
        <small>
          <Ago time={since} />
        </small>
      )}
      {problems.length > 0 && (
        <small class="tinted warn" title={problems.map(({ message }) => message).join("\n")}>
          {counted(problems.length, "problem")}
        </small>
      )}
    </>
  );
}

export function LastBackup({ tenant: { backup } }: Props): VNode {
  return (
    <>
      {backup?.at ? <Ago time={backup.at} /> : <span class="muted">None</span>}
      {(backup?.error || backup?.overdue) && (
        <small class="tinted bad" title={backup.error ?? undefined}>
          {backup.error ? "The last try failed" : "Overdue"}
        </small>
      )}
    </>
  );
}

export function Flags({ tenant }: Props): VNode {
  return (
    <>
      {tenant.paymentFailed && <span class="badge bad">Payment failed</span>}
      {tenant.suspended && tenant.status !== "SUSPENDED" && <span class="badge warn">Suspended</span>}
      {tenant.hold && <span class="badge quiet">Held</span>}
      {!tenant.managed && <span class="badge quiet">Unmanaged</span>}
      {tenant.protect && (
        <span class="badge quiet">
          <Icon name="lock" /> Protected
        </span>
      )}
    </>
  );
}

export function Ago({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={fullTime(time)}>
      {fromNow(Date.parse(time) - useNow(10_000))}
    </time>
  );
}

export function Address({ tenant: { url, status } }: Props): VNode {
  if (!url) return <span class="muted">None</span>;
  const text = url.replace(/^https:\/\/|\/$/g, "");
  // A tenant that is gone has no site to link to.
  if (!/^https?:\/\//.test(url) || status === "DESTROYED" || status === "ROLLED_BACK") {
    return <span class="muted">{text}</span>;
  }
  return (
    <a class="outward" href={url} target="_blank" rel="noopener noreferrer">
      <span>{text}</span>
      <Icon name="out" label="opens in a new tab" />
    </a>
  );
}

export function Cost({ tenant: { monthlyCost: cost, job } }: Props): VNode {
  if (cost?.totals.length) return <span>{`${cost.complete ? "" : "at least "}${money(cost.totals)}`}</span>;
  // A first run is priced when it ends.
  const isUnknown = cost ? !cost.complete : job?.action === "up";
  return <span class="muted">{isUnknown ? "Unknown" : "None"}</span>;
}

export function Day({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={fullTime(time)}>
      {utcDay(time)}
    </time>
  );
}

export function Expiry({ tenant: { expiresAt, suspendsAt, status } }: Props): VNode {
  if (status === "DESTROYED") return <span class="muted">Gone</span>;
  if (!expiresAt) return <span class="muted">Never</span>;
  const left = Date.parse(expiresAt) - now();
  return (
    <>
      <span class={left < SOON_MS ? `tinted ${left < 0 ? "bad" : "warn"}` : undefined}>
        <Day time={expiresAt} />
      </span>
      {suspendsAt ? (
        <small>
          Suspends <Day time={suspendsAt} />
        </small>
      ) : (
        <small>
          {left < 0 && "Expired "}
          <Ago time={expiresAt} />
        </small>
      )}
    </>
  );
}

/** Named values, side by side. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="card summary">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
