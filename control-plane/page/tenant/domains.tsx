import type { VNode } from "preact";
import type { DomainList } from "../../views";
import { tenantPath } from "../data/api";
import { useResource } from "../data/hooks";
import { Section } from "../parts/states";
import { Table } from "../parts/table";

const REFRESH_MS = 10_000;
const BADGES = { live: ["good", "Live"], waiting: ["busy", "Waiting"], unknown: ["quiet", "Unknown"] } as const;

export function Domains({ slug }: { slug: string }): VNode | null {
  const domains = useResource<DomainList>(tenantPath(slug, "/domains"), REFRESH_MS).data?.domains ?? [];
  if (domains.length === 0) return null;
  return (
    <Section title="Domains" remark="One that waits starts by itself once its records are there">
      <Table
        label="The customer's domains"
        rows={domains}
        keyOf={({ name }) => name}
        columns={{
          Domain: ({ name }) => name,
          State: ({ state, reason }) => (
            <>
              <span class={`badge ${BADGES[state][0]}`}>{BADGES[state][1]}</span>
              {reason && <p class="muted">{reason}</p>}
            </>
          ),
          "Records to make": ({ records }) =>
            records.map(({ type, content }) => <div key={content}>{`${type} ${content}`}</div>),
        }}
      />
    </Section>
  );
}
