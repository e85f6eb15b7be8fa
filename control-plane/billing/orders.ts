/** Turns paid checkouts into tenants. */
import { sha256Hex } from "../../core/digest";
import type { Sql } from "../../database/sql";
import { RESERVED_SLUGS, slugify } from "../../spec/slug";
import { isSpareName } from "../../spec/spare";
import type { TenantSpec } from "../../spec/types";
import { firstRow } from "../db/queries";
import { REBUILT, addTenants, scheduleJob } from "../fleet/requests";
import { type Changes, type TenantRow, changeTenant, isManaged, lockTenant } from "../fleet/rows";
import { UNKNOWN_TIME, timeOf } from "../fleet/summary";
import { announce } from "../health/announce";
import type { Plane } from "../plane";
import { type OrderView, order as orderSchema } from "../views";
import type { Checkout } from "./stripe-events";
import { MAX_SLUG_LENGTH, type Templates } from "./templates";

export interface Order extends Omit<Checkout, "isPaid">, Pick<OrderView, "state" | "slug" | "problem"> {
  created_at: Date;
}

const SUFFIX_LENGTH = 6;

/** One event at a time, in all processes. It is taken before any tenant's row. */
export async function lockBilling(tx: Sql): Promise<void> {
  await tx.query("SELECT FROM plane_installation FOR UPDATE");
}

/** The name's own slug, and then others. A destroyed tenant keeps its slug, and with it its log and its backups. */
function* slugsFor({ id, name }: Order): Generator<string> {
  const base = slugify(name)
    .slice(0, MAX_SLUG_LENGTH - SUFFIX_LENGTH - 1)
    .replace(/-$/, "");
  if (base && !RESERVED_SLUGS.has(base) && !isSpareName(base)) yield base;
  for (let round = 0; ; round++) {
    yield `${base || "tenant"}-${sha256Hex(`${id} ${round}`).slice(0, SUFFIX_LENGTH)}`;
  }
}

async function addUnderFreeSlug(plane: Plane, tx: Sql, order: Order, template: TenantSpec): Promise<TenantRow> {
  for (const slug of slugsFor(order)) {
    const spec = { ...template, name: order.name.normalize("NFC"), slug };
    const [row] = await addTenants(plane, tx, [{ spec, defaulted: {} }], `Ordered in the checkout ${order.id}.`);
    if (row) return row;
  }
  throw new Error("The slugs ran out.");
}

/** The tenant that a customer is paying for again. */
async function renewedSlug(tx: Sql, order: Order, templates: Templates): Promise<string | undefined> {
  const { renews, customer, name, tier, subscription } = order;
  if (renews) return renews;
  // The operator may sell other things to the same customer.
  if (!subscription && !templates.has(`${tier}`)) return undefined;
  const earlier = await firstRow<Pick<Order, "slug">>(
    tx,
    "SELECT slug FROM plane_orders WHERE customer = $1 AND lower(name) = lower($2) AND slug IS NOT NULL LIMIT 1",
    [customer, name],
  );
  return earlier?.slug ?? undefined;
}

type Fulfilment = Pick<Order, "state" | "slug" | "problem">;

const held = (problem: string): Fulfilment => ({ state: "held", slug: null, problem });

function heldForTier({ tier }: Order, templates: Templates): Fulfilment {
  const fault = tier ? `There is no template for the tier "${tier}".` : "It has no metadata.tier.";
  return held(`${fault} Retry it with one of: ${[...templates.keys()].join(", ")}.`);
}

async function renew(plane: Plane, tx: Sql, order: Order, slug: string, templates: Templates): Promise<Fulfilment> {
  const row = await lockTenant(tx, slug);
  if (!row) return held(`Its metadata.tenant is ${slug}, and there is no such tenant. Create it, and retry.`);
  if (order.tier && order.tier !== row.tier && !templates.has(order.tier)) return heldForTier(order, templates);
  if (!isManaged(row) && row.status !== "DESTROYED") {
    return held(`It pays for ${slug}, which was made outside the control plane. Take that tenant over, and retry.`);
  }
  if (row.action === "destroy") return held(`It pays for ${slug}, which is being destroyed. Retry once that is over.`);
  // It would be built only to be torn down again, and its newest backup would then be an empty one.
  if (row.status === "DESTROYED" && row.spec_expires_at && Number(row.spec_expires_at) <= Date.now()) {
    return held(`It pays for ${slug}, whose spec's expiresAt has passed. POST that tenant anew, and retry.`);
  }
  const tiers = order.tier && order.tier !== row.tier ? ` It is for the tier ${order.tier}: PUT a spec to match.` : "";
  const message = `Paid for again in the checkout ${order.id}.${tiers}`;
  if (row.status === "DESTROYED") await rebuild(plane, tx, row, message);
  else await changeTenant(tx, slug, {}, message);
  return { state: "fulfilled", slug, problem: null };
}

export function rebuild(plane: Plane, tx: Sql, row: TenantRow, why: string): Promise<TenantRow> {
  const message = `${why} It is built anew, empty: restore its backup.`;
  return scheduleJob(plane, tx, row, { ...REBUILT, action: "up" }, message);
}

/** Gives a paid order its tenant, or says why it has to wait for the operator. */
export async function assignTenant(plane: Plane, tx: Sql, order: Order, templates: Templates): Promise<Fulfilment> {
  const slug = await renewedSlug(tx, order, templates);
  if (slug) return renew(plane, tx, order, slug, templates);
  const template = templates.get(`${order.tier}`);
  if (!template) return heldForTier(order, templates);
  return { state: "fulfilled", slug: (await addUnderFreeSlug(plane, tx, order, template)).slug, problem: null };
}

/** Gives an ordered tenant another slug, its own having turned out to be in use. Undefined if nobody ordered it. */
export async function moveOrders(plane: Plane, tx: Sql, row: TenantRow): Promise<TenantRow | undefined> {
  const order = await firstRow<Order>(tx, "SELECT * FROM plane_orders WHERE slug = $1 ORDER BY created_at", [row.slug]);
  if (!order) return undefined;
  const { slug } = await addUnderFreeSlug(plane, tx, order, plane.vault.decrypt(row.sealed_spec, row.slug));
  await tx.query("UPDATE plane_orders SET slug = $2 WHERE slug = $1", [row.slug, slug]);
  await tx.query("DELETE FROM plane_tenants WHERE slug = $1", [row.slug]);
  const { payment_failed, billing_expires_at, grace_days, suspend_at } = row;
  const billing: Changes = { payment_failed, billing_expires_at, grace_days, suspend_at };
  return changeTenant(tx, slug, billing, `A tenant made outside the control plane has the slug ${row.slug}.`);
}

/** Tells the operator's shop that a tenant serves, and which checkout that fulfils. */
export async function announceReady(tx: Sql, { slug, name, url }: TenantRow): Promise<void> {
  const order = await firstRow(
    tx,
    "SELECT id, customer, subscription FROM plane_orders WHERE slug = $1 ORDER BY created_at DESC",
    [slug],
  );
  const text = `${slug} is ready${url ? ` at ${url}` : ""}.`;
  await announce(tx, { type: "tenant.ready", slug, text, details: { name, url, order: order ?? null } });
}

/** A value that the view cannot hold must not fail the list of all orders. */
export function orderView({ renews, created_at, ...order }: Order): OrderView {
  const { createdAt, state, amount } = orderSchema.shape;
  const view = {
    ...order,
    amount: amount.catch(null).parse(order.amount),
    createdAt: createdAt.catch(UNKNOWN_TIME).parse(timeOf(created_at)),
  };
  return state.safeParse(order.state).success
    ? view
    : { ...view, state: "held", problem: "The database holds no readable state for it." };
}
