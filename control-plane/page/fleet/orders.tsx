import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { OrderPage, OrderView } from "../../views";
import { post } from "../data/api";
import { type Resource, useAction, useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { inPageTerms } from "../data/page-terms";
import { go, tenantLink } from "../data/route";
import { money } from "../format";
import { Confirm } from "../parts/confirm";
import { Ago } from "../parts/facts";
import { Empty, Heading, Loaded, Notice, Refused } from "../parts/states";

export const ordersIn = (state: OrderView["state"]): string => `orders?state=${state}&limit=200`;

const REFRESH_MS = 30_000;

function Standing({ state, problem }: OrderView): VNode {
  if (state === "held") return <Notice tone="warn" title={inPageTerms(problem ?? "Held")} />;
  if (state === "dismissed") return <p class="muted">It was dismissed. A retry would still give it its tenant.</p>;
  return <Notice tone="warn" title="Its subscription has lapsed, so no tenant was made. A payment would make one." />;
}

function Order({ order, tiers, onChange }: { order: OrderView; tiers: string[]; onChange: () => void }): VNode {
  const { id, name, state, amount, email, customer } = order;
  const known = tiers.find((each) => each === order.tier);
  const [tier, setTier] = useState(known ?? "");
  const [isAsking, setAsking] = useState(false);
  const { submit, isBusy, error } = useAction();
  const path = `orders/${encodeURIComponent(id)}`;
  async function retry(): Promise<void> {
    const { slug } = await post<OrderView>(`${path}/retry`, { tier: tier || undefined }).finally(onChange);
    if (slug) go(tenantLink(slug));
  }
  return (
    <li class="card padded stack">
      <div class="title">
        <div>
          <h2>
            <bdi>{name}</bdi>
          </h2>
          <p>{[amount && money([amount]), email].filter(Boolean).join(" · ")}</p>
          <p class="muted">
            Ordered <Ago time={order.createdAt} /> · <code>{[id, customer].filter(Boolean).join(" · ")}</code>
          </p>
        </div>
        {useCanChange() && state !== "lapsed" && (
          <form class="actions" onSubmit={submit(retry)}>
            <label class="inline">
              Tier
              <select value={tier} onChange={({ currentTarget }) => setTier(currentTarget.value)}>
                {!known && <option value="">As ordered</option>}
                {tiers.map((each) => (
                  <option key={each}>{each}</option>
                ))}
              </select>
            </label>
            <button aria-disabled={isBusy}>Retry order</button>
            {state === "held" && (
              <button type="button" onClick={() => setAsking(true)}>
                Dismiss…
              </button>
            )}
          </form>
        )}
      </div>
      {error ? <Refused title="No tenant was made" error={error} /> : <Standing {...order} />}
      {isAsking && (
        <Confirm
          title={`Dismiss the order of ${name}?`}
          text="It gets no tenant, and no longer counts as held. Nothing is refunded or cancelled: do that in Stripe."
          verb="Dismiss order"
          refusal="Not dismissed"
          work={() => post(`${path}/dismiss`)}
          onDone={onChange}
          onClose={() => setAsking(false)}
        />
      )}
    </li>
  );
}

function List({ page: { orders, tiers, next }, onChange }: { page: OrderPage; onChange: () => void }): VNode {
  return (
    <ul class="stack">
      {orders.map((order) => (
        <Order key={order.id} order={order} tiers={tiers} onChange={onChange} />
      ))}
      {next && <li class="muted">There are more than these.</li>}
    </ul>
  );
}

export function Orders({ held }: { held: Resource<OrderPage> }): VNode {
  const others = {
    Lapsed: useResource<OrderPage>(ordersIn("lapsed"), REFRESH_MS),
    Dismissed: useResource<OrderPage>(ordersIn("dismissed"), REFRESH_MS),
  };
  useEffect(held.reload, []);
  const onChange = (): void => [held, ...Object.values(others)].forEach(({ reload }) => reload());
  return (
    <>
      <div>
        <Heading title="Held orders" />
        <p class="muted">These customers have paid, and have no tenant.</p>
      </div>
      <Loaded resource={held} what="the orders">
        {(page) => (page.orders.length === 0 ? <Empty title="No order is held" /> : <List {...{ page, onChange }} />)}
      </Loaded>
      {Object.entries(others).map(
        ([title, { data: page }]) =>
          !!page?.orders.length && (
            <section key={title} class="stack" aria-label={title}>
              <h2>{title}</h2>
              <List page={page} onChange={onChange} />
            </section>
          ),
      )}
    </>
  );
}
