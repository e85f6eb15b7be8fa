import { shownDomain } from "../../spec/hostnames";
import type { DomainResult } from "../../tenants/domains";
import { type Line, bold, dim, green, indented, section, yellow } from "../output/text";

const STYLES = { live: green, waiting: yellow, unknown: dim };

/** Each domain's state, and the records of those that are not live. */
export function domainLines({ domains = [] }: { domains?: DomainResult[] }): Line[] {
  // An operation that did not ask the server has nothing to say of them.
  if (!domains.some(({ state, reason }) => state === "live" || reason)) return [];
  const states = domains.flatMap(({ name, state, reason }): Line[] => [
    [`  ${shownDomain(name)}: `, STYLES[state](state)],
    ...(reason ? indented(reason, "    ") : []),
  ]);
  const records = domains.flatMap(({ state, records }) => (state === "live" ? [] : records));
  const rows = records.map(({ name, type, content }) => [name, type, content]);
  const apex =
    "A zone's apex can have no CNAME. Addresses must be changed if the tenant moves; an ALIAS record need not be.";
  return [
    "",
    bold("Domains"),
    ...states,
    ...(rows.length > 0
      ? section(bold("DNS records for the customer to make"), [["NAME", "TYPE", "CONTENT"].map(dim), ...rows])
      : []),
    ...(records.some(({ type }) => type !== "CNAME") ? [dim(`  ${apex}`)] : []),
  ];
}

/** For a tenant among many. */
export function waitingLines(slug: string, domains: readonly DomainResult[] = []): Line[] {
  return domains.flatMap(({ name, state, reason }) =>
    state === "waiting" ? [dim(`  ${shownDomain(name)} of ${slug} is waiting. ${reason}`)] : [],
  );
}
