import type { VNode } from "preact";
import type { TenantStatus } from "../../views";
import { tenantPath } from "../data/api";
import { useEvents } from "../data/events";
import { useResource } from "../data/hooks";
import { linkTo, tenantLink } from "../data/route";
import { Address, Ago, Cost, Expiry, Flags, StatusBadge } from "../parts/facts";
import { Output } from "../parts/output";
import { Empty, Heading, Loaded } from "../parts/states";
import { Actions } from "./actions";
import { Activity } from "./activity";
import { Audit } from "./audit";
import { Servers } from "./servers";
import { Troubles } from "./troubles";

export const TABS = new Map([
  ["", "Overview"],
  ["audit", "Audit trail"],
  ["spec", "Spec"],
]);

interface Props {
  tab: string;
  query: URLSearchParams;
}

/** A fallback: most changes arrive sooner as events. */
const REFRESH_MS = 5_000;

function Spec({ slug }: { slug: string }): VNode {
  return (
    <Loaded resource={useResource<object>(tenantPath(slug), 30_000)} what="the spec">
      {(spec) => (
        <div class="card padded whole">
          <Output label="With its defaults filled in and its secrets masked" text={JSON.stringify(spec, null, 2)} />
        </div>
      )}
    </Loaded>
  );
}

function Summary({ tenant }: { tenant: TenantStatus }): VNode {
  const facts = {
    URL: <Address tenant={tenant} />,
    Tier: tenant.tier,
    "Monthly cost": <Cost tenant={tenant} />,
    Expires: <Expiry tenant={tenant} />,
    Created: <Ago time={tenant.createdAt} />,
  };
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

function Details({ tenant, tab, query, reload }: Props & { tenant: TenantStatus; reload: () => void }): VNode {
  const { slug } = tenant;
  const events = useEvents(slug, tenant.lastEvent, reload);
  return (
    <>
      <Actions tenant={tenant} onChange={reload}>
        <div class="badges">
          <Heading title={tenant.name} />
          <div class="badges" role="status">
            <StatusBadge status={tenant.status} />
            <Flags tenant={tenant} />
          </div>
        </div>
      </Actions>
      <Summary tenant={tenant} />
      <nav class="tabs ruled" aria-label="Tenant">
        {[...TABS].map(([each, label]) => (
          <a key={each} href={tenantLink(slug, each)} aria-current={each === tab && "page"}>
            {label}
          </a>
        ))}
      </nav>
      {tab === "" && (
        <div class="columns">
          <div class="stack">
            <Troubles tenant={tenant} />
            <Servers tenant={tenant} />
          </div>
          <Activity events={events} />
        </div>
      )}
      {tab === "audit" && <Audit tenant={tenant} query={query} />}
      {tab === "spec" && <Spec slug={slug} />}
    </>
  );
}

export function Tenant({ slug, ...props }: Props & { slug: string }): VNode {
  const status = useResource<TenantStatus>(tenantPath(slug, "/status"), REFRESH_MS);
  const isUnknown = status.error?.status === 404;
  return (
    <>
      <nav class="crumbs" aria-label="Breadcrumb">
        <a href={linkTo("")}>Fleet</a> / <span>{slug}</span>
      </nav>
      {(isUnknown || (status.error && !status.data)) && <Heading title={slug} />}
      {isUnknown ? (
        <Empty title="There is no such tenant">
          <a href={linkTo("")}>Go to the fleet</a>
        </Empty>
      ) : (
        <Loaded resource={status} what="the tenant">
          {(tenant) => <Details tenant={tenant} reload={status.reload} {...props} />}
        </Loaded>
      )}
    </>
  );
}
