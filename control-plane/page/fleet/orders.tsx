import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { OrderPage, OrderView } from "../../views";
import { api } from "../data/api";
import { type Resource, useAction } from "../data/hooks";
import { go, tenantLink } from "../data/route";
import { Ago } from "../parts/facts";
import { Empty, Failed, Heading, Loaded, Notice } from "../parts/states";

export const HELD_ORDERS = "orders?state=held&limit=200";

function Order({ order, onChange }: { order: OrderView; onChange: () => void }): VNode {
  const [tier, setTier] = useState(order.tier ?? "");
  const { submit, isBusy, error } = useAction();
  async function retry(): Promise<void> {
    const body = JSON.stringify({ tier: tier.trim() || undefined });
    const path = `orders/${encodeURIComponent(order.id)}/retry`;
    const { slug } = await api<OrderView>(path, { method: "POST", body }).finally(onChange);
    if (slug) go(tenantLink(slug));
  }
  return (
    <li class="card padded stack">
      <div class="title">
        <div>
          <h2>
            <bdi>{order.name}</bdi>
          </h2>
          <p class="muted">
            Ordered <Ago time={order.createdAt} /> · <code>{order.id}</code>
            {order.customer && (
              <>
                {" · "}
                <code>{order.customer}</code>
              </>
            )}
          </p>
        </div>
        <form class="actions" onSubmit={submit(retry)}>
          <label class="inline">
            Tier
            <input size={10} value={tier} onInput={({ currentTarget }) => setTier(currentTarget.value)} />
          </label>
          <button aria-disabled={isBusy}>Retry order</button>
        </form>
      </div>
      {error ? (
        <Failed title="It is still held" error={error} />
      ) : (
        <Notice tone="warn" title={order.problem ?? "Held"} />
      )}
    </li>
  );
}

export function Orders({ held }: { held: Resource<OrderPage> }): VNode {
  useEffect(held.reload, []);
  return (
    <>
      <div>
        <Heading title="Held orders" />
        <p class="muted">These customers have paid, and have no tenant yet.</p>
      </div>
      <Loaded resource={held} what="the orders">
        {({ orders, next }) =>
          orders.length === 0 ? (
            <Empty title="No order is held">
              <p>Every paid checkout has its tenant.</p>
            </Empty>
          ) : (
            <ul class="stack">
              {orders.map((order) => (
                <Order key={order.id} order={order} onChange={held.reload} />
              ))}
              {next && <li class="muted">More are held. They appear as these are settled.</li>}
            </ul>
          )
        }
      </Loaded>
    </>
  );
}
