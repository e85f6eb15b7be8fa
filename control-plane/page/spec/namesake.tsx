/** Warns of a new tenant whose name or slug another has, or had. */
import type { VNode } from "preact";
import type { TenantPage, TenantSummary } from "../../views";
import { api, asApiError, tenantPath, withQuery } from "../data/api";
import { tenantLink } from "../data/route";
import { Notice } from "../parts/states";
import type { Spec } from "./draft";

export interface Namesake {
  tenant: TenantSummary;
  hasSlug: boolean;
}

const MAX_SLUG_LENGTH = 63;
const MAX_SEARCH_LENGTH = 200;

/** As the service makes a slug of Latin letters. Other scripts stay, and are then matched by name. */
function folded(name: string): string {
  const plain = name.normalize("NFKD").replace(/['’\p{Cf}\u0300-\u036f]/gu, "");
  const words = plain.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return words.join("-").slice(0, MAX_SLUG_LENGTH).replace(/-$/, "");
}

const textOf = (value: unknown): string => (typeof value === "string" ? value.trim() : "");

export async function namesakeOf(spec: Spec): Promise<Namesake | undefined> {
  const [name, given] = [textOf(spec.name), textOf(spec.slug)];
  const slug = given || folded(name);
  const isSlug = /^[a-z0-9-]{1,63}$/.test(slug);
  const holder =
    isSlug &&
    (await api<TenantSummary>(tenantPath(slug, "/status")).catch((error: unknown) => {
      if (asApiError(error).status !== 404) throw error;
    }));
  if (holder) return { tenant: holder, hasSlug: true };
  if (!folded(name) || name.length > MAX_SEARCH_LENGTH || /\p{Cc}/u.test(name)) return undefined;
  const { tenants } = await api<TenantPage>(withQuery("tenants", { search: name, limit: 200 }));
  const tenant = tenants.find((each) => folded(each.name) === folded(name));
  return tenant && { tenant, hasSlug: !given && !isSlug };
}

export function NamesakeNotice({ tenant: { name, slug, status }, hasSlug }: Namesake): VNode {
  const isGone = status === "DESTROYED";
  const title = `${isGone ? "A destroyed tenant had" : "A tenant already has"} this ${hasSlug ? "slug" : "name"}`;
  const advice = !hasSlug
    ? "The new one would be a second tenant of that name."
    : isGone
      ? "The new one would start empty, but get its address, audit trail and backups. For another customer, set another slug."
      : "No second one is made. Set another slug, or edit that tenant.";
  return (
    <Notice tone="warn" title={title} isAlert>
      <p>
        That is{" "}
        <a href={tenantLink(slug)}>
          <bdi>{name}</bdi>
        </a>{" "}
        (<code>{slug}</code>). {advice}
      </p>
    </Notice>
  );
}
