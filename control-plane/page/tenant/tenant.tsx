import type { VNode } from "preact";
import type { TenantStatus } from "../../views";
import { tenantPath } from "../data/api";
import { useEvents } from "../data/events";
import { useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { linkTo, tenantLink } from "../data/route";
import { Address, Ago, Cost, Expiry, Facts, Flags, LastBackup, SiteHealth, StatusBadge } from "../parts/facts";
import { Output } from "../parts/output";
import { Empty, Heading, Loaded } from "../parts/states";
import { Edit } from "../spec/edit";
import { Actions } from "./actions";
import { Activity } from "./activity";
import { Audit } from "./audit";
import { Backups } from "./backups";
import { Domains } from "./domains";
import { Health } from "./health";
import { Logins } from "./logins";
import { Logs } from "./logs";
import { Releases } from "./releases";
import { Servers } from "./servers";
import { Troubles } from "./troubles";

export const TABS = new Map([
  ["", "Overview"],
  ["health", "Health"],
  ["logs", "Logs"],
  ["backups", "Backups"],
  ["releases", "Releases"],
  ["logins", "Logins"],
  ["audit", "Audit trail"],
  ["spec", "Spec"],
]);

/** What a read-only token may not see. */
export const CLOSED_TABS = ["logs", "logins", "edit"];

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
    Health: <SiteHealth tenant={tenant} />,
    "Last backup": <LastBackup tenant={tenant} />,
    Tier: tenant.tier,
    "Monthly cost": <Cost tenant={tenant} />,
    Expires: <Expiry tenant={tenant} />,
    Created: <Ago time={tenant.createdAt} />,
  };
  return <Facts facts={facts} />;
}

function Details({ tenant, tab, query, reload }: Props & { tenant: TenantStatus; reload: () => void }): VNode {
  const { slug } = tenant;
  const events = useEvents(slug, tenant.lastEvent, reload);
  const canChange = useCanChange();
  const tabs = [...TABS].filter(([each]) => canChange || !CLOSED_TABS.includes(each));
  if (tab === "edit") return <Edit tenant={tenant} />;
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
        {tabs.map(([each, label]) => (
          <a key={each} href={tenantLink(slug, each)} aria-current={each === tab && "page"}>
            {label}
          </a>
        ))}
      </nav>
      {tab === "" && (
        <div class="columns">
          <div class="stack">
            <Troubles tenant={tenant} />
            <Domains slug={slug} />
            <Servers tenant={tenant} />
          </div>
          <Activity events={events} />
        </div>
      )}
      {tab === "health" && <Health tenant={tenant} />}
      {tab === "logs" && <Logs slug={slug} query={query} />}
      {tab === "backups" && <Backups tenant={tenant} />}
      {tab === "releases" && <Releases tenant={tenant} />}
      {tab === "logins" && <Logins slug={slug} />}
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
      <nav class={props.tab === "edit" ? "crumbs narrow" : "crumbs"} aria-label="Breadcrumb">
        <a href={linkTo("")}>Fleet</a> /{" "}
        {props.tab === "edit" ? <a href={tenantLink(slug)}>{slug}</a> : <span>{slug}</span>}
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
