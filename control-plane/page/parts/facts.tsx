/** A tenant's facts, as both the fleet and its own view show them. */
import type { VNode } from "preact";
import type { TenantSummary } from "../../views";
import { now } from "../data/api";
import { useNow } from "../data/hooks";
import { STATUSES, type Status, fromNow, fullTime, money } from "../format";
import { Icon } from "./icon";

interface Props {
  tenant: TenantSummary;
}

const SOON_MS = 7 * 86_400_000;

export function StatusBadge({ status }: { status: Status }): VNode {
  return <span class={`badge dotted ${STATUSES[status].tone}`}>{STATUSES[status].label}</span>;
}

export function Flags({ tenant }: Props): VNode {
  return (
    <>
      {tenant.paymentFailed && <span class="badge bad">Payment failed</span>}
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

export function Expiry({ tenant: { expiresAt, status } }: Props): VNode {
  if (status === "DESTROYED") return <span class="muted">Gone</span>;
  if (!expiresAt) return <span class="muted">Never</span>;
  const left = Date.parse(expiresAt) - now();
  return (
    <span class={left < SOON_MS ? `tinted ${left < 0 ? "bad" : "warn"}` : undefined}>
      {left < 0 && "Expired "}
      <Ago time={expiresAt} />
    </span>
  );
}
