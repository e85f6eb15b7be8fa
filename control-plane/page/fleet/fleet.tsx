import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { HealthFilter, TenantPage } from "../../views";
import { withQuery } from "../data/api";
import { useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { go, linkTo } from "../data/route";
import { HEALTH, STATUSES, type Status, type Tone, count, counted, money } from "../format";
import { Icon } from "../parts/icon";
import { Pager } from "../parts/pager";
import { Empty, Heading, Loaded } from "../parts/states";
import { FleetTable } from "./table";

type Filter = { search: string; status?: Status; health?: HealthFilter };

const REFRESH_MS = 3_000;
const TYPING_MS = 200;

const HEALTH_FILTERS: Record<HealthFilter, { label: string; tone: Tone }> = {
  ...HEALTH,
  problems: { label: "With problems", tone: "warn" },
};

const totalOf = ({ counts }: TenantPage): number => Object.values(counts).reduce((sum, each) => sum + each);
const isNarrowed = (filter: Filter): boolean => Object.values(filter).some(Boolean);

function Search({ search, status, health }: Filter): VNode {
  const [text, setText] = useState(search);
  useLayoutEffect(() => setText((typed) => (typed.trim() === search ? typed : search)), [search]);
  useEffect(() => {
    if (text.trim() === search) return;
    // A search is one step back, however many keys it took.
    const show = (): void =>
      go(linkTo("", { search: text.trim(), status, health }), search ? "replaceState" : "pushState");
    const timer = setTimeout(show, TYPING_MS);
    return () => clearTimeout(timer);
  }, [text, search, status, health]);
  return (
    <div class="search" role="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label="Search by name, slug or host name"
        placeholder="Name, slug or host name"
        maxLength={200}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
      />
    </div>
  );
}

function StatusFilter({ page, search, health, status: chosen }: Filter & { page: TenantPage }): VNode {
  return (
    <nav class="tiles" aria-label="Filter by status">
      {[undefined, ...(Object.keys(STATUSES) as Status[])].map((status) => {
        const number = status ? page.counts[status] : totalOf(page);
        return (
          <a key={status} href={linkTo("", { search, status, health })} aria-current={status === chosen}>
            <span class={status && `dotted ${STATUSES[status].tone}`}>{status ? STATUSES[status].label : "All"}</span>{" "}
            <b class={number === 0 ? "muted" : status === "FAILED" ? "tinted bad" : undefined}>{count(number)}</b>
          </a>
        );
      })}
    </nav>
  );
}

function HealthFilters({ page, ...filter }: Filter & { page: TenantPage }): VNode {
  return (
    <nav class="chips" aria-label="Filter by health">
      <span class="muted">Health</span>
      {(Object.keys(HEALTH_FILTERS) as HealthFilter[]).map((health) => {
        const { label, tone } = HEALTH_FILTERS[health];
        const isChosen = health === filter.health;
        return (
          <a key={health} href={linkTo("", { ...filter, health: isChosen ? null : health })} aria-current={isChosen}>
            <span class={`dotted ${tone}`}>{label}</span> <b>{count(page.healthCounts[health])}</b>
          </a>
        );
      })}
    </nav>
  );
}

function Listing({ page, filter, isStale }: { page: TenantPage; filter: Filter; isStale: boolean }): VNode {
  const { tenants, offset, total, previous, next } = page;
  const canChange = useCanChange();
  if (tenants.length > 0) {
    const links = {
      First: offset > 0 && linkTo("", filter),
      Previous: previous !== null && linkTo("", { ...filter, before: previous }),
      Next: next !== null && linkTo("", { ...filter, after: next }),
    };
    const summary = `${count(offset + 1)} to ${count(offset + tenants.length)} of ${counted(total, "tenant")}`;
    return (
      <div class="card" aria-busy={isStale}>
        <FleetTable tenants={tenants} />
        <Pager summary={summary} links={links} />
      </div>
    );
  }
  return total > 0 || isNarrowed(filter) ? (
    <Empty title="No tenant matches">
      <a href={linkTo("")}>Show all tenants</a>
    </Empty>
  ) : (
    <Empty title="No tenants yet">
      <p>A tenant appears here when a checkout is paid, or when you create one.</p>
      {canChange && <a href={linkTo("new")}>Create the first tenant</a>}
    </Empty>
  );
}

function Totals({ page, filter }: { page: TenantPage; filter: Filter }): VNode {
  const { total, monthlyCost, unpriced, spares } = page;
  return (
    <>
      {counted(total, isNarrowed(filter) ? "matching tenant" : "tenant")}
      {monthlyCost.length > 0 && (
        <>
          , <b>{money(monthlyCost)}</b> a month at listed prices
        </>
      )}
      {unpriced > 0 && `. The price of ${counted(unpriced, "tenant")} is missing or out of date`}
      {spares.count > 0 && (
        <>
          . {counted(spares.count, "spare")}
          {spares.monthlyCost.totals.length > 0 && (
            <>
              , {!spares.monthlyCost.complete && "at least "}
              <b>{money(spares.monthlyCost.totals)}</b> a month
            </>
          )}
        </>
      )}
    </>
  );
}

export function Fleet({ query }: { query: URLSearchParams }): VNode {
  const chosen = <T extends string>(name: string, all: Record<T, unknown>): T | undefined =>
    (Object.keys(all) as T[]).find((each) => each === query.get(name));
  const search = query.get("search")?.trim() ?? "";
  const filter: Filter = { search, status: chosen("status", STATUSES), health: chosen("health", HEALTH_FILTERS) };
  const place = { after: query.get("after"), before: query.get("before") };
  const fleet = useResource<TenantPage>(withQuery("tenants", { ...filter, ...place }), REFRESH_MS);
  return (
    <>
      <div class="title">
        <div>
          <Heading title="Fleet" />
          <p class="muted">{fleet.data ? <Totals page={fleet.data} filter={filter} /> : "\u00a0"}</p>
        </div>
        <div class="actions">
          <Search {...filter} />
          {useCanChange() && (
            <a class="button primary" href={linkTo("new")}>
              <Icon name="plus" /> New tenant
            </a>
          )}
        </div>
      </div>
      <Loaded resource={fleet} what="the fleet">
        {(page) => (
          <>
            <StatusFilter page={page} {...filter} />
            <HealthFilters page={page} {...filter} />
            <Listing page={page} filter={filter} isStale={fleet.isStale} />
          </>
        )}
      </Loaded>
    </>
  );
}
