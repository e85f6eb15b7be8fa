import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Rollout, RolloutSummary } from "../../rollouts/views";
import { inPageTerms } from "../data/page-terms";
import { tenantLink } from "../data/route";
import { type Tone, count, counted } from "../format";
import { Table } from "../parts/table";

type Member = Rollout["tenants"][number];

const PAGE_SIZE = 100;

export const ACTIONS: Record<Rollout["action"], string> = { up: "Update", repair: "Repair", reboot: "Reboot" };

const LOOKS: Record<Rollout["state"] | Member["outcome"] | "reverting", [string, Tone]> = {
  running: ["Running", "busy"],
  reverting: ["Reverting", "busy"],
  stopped: ["Stopped", "bad"],
  done: ["Done", "good"],
  cancelled: ["Cancelled", "quiet"],
  reverted: ["Reverted", "warn"],
  pending: ["Pending", "quiet"],
  watching: ["Watching", "busy"],
  ok: ["Changed", "good"],
  failed: ["Failed", "bad"],
  skipped: ["Skipped", "quiet"],
};

export const stateOf = ({ state, reverting }: RolloutSummary): keyof typeof LOOKS =>
  reverting && state === "running" ? "reverting" : state;

export function Badge({ of }: { of: keyof typeof LOOKS }): VNode {
  return <span class={`badge dotted ${LOOKS[of][1]}`}>{LOOKS[of][0]}</span>;
}

export const countsText = ({ counts }: Pick<Rollout, "counts">): string =>
  Object.entries(LOOKS)
    .flatMap(([outcome, [label]]) => (counts[outcome] ? `${count(counts[outcome])} ${label.toLowerCase()}` : []))
    .join(", ");

/** Failures come first, so that one is not lost among a thousand tenants. */
export function Members({ tenants }: { tenants: Member[] }): VNode {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const rank = ({ outcome, wave }: Member): number => (outcome === "failed" ? -1 : (wave ?? tenants.length));
  return (
    <>
      <Table
        label="Tenants"
        rows={tenants.toSorted((one, other) => rank(one) - rank(other)).slice(0, limit)}
        keyOf={({ slug }) => slug}
        columns={{
          Tenant: ({ slug }) => (
            <a class="name" href={tenantLink(slug)}>
              {slug}
            </a>
          ),
          Wave: ({ wave }) => (wave === 0 ? "Canary" : (wave ?? <span class="muted">None</span>)),
          Outcome: ({ outcome, message }) => (
            <>
              <Badge of={outcome} />
              {message && <small>{inPageTerms(message)}</small>}
            </>
          ),
          Changes: ({ changes }) =>
            changes.length === 0 ? (
              <span class="muted">None to its spec</span>
            ) : (
              changes.map((change) => (
                <div key={change}>
                  <code>{change}</code>
                </div>
              ))
            ),
        }}
      />
      {tenants.length > limit && (
        <div class="pager">
          <span class="muted">{`The first ${count(limit)} of ${counted(tenants.length, "tenant")}`}</span>
          <button type="button" onClick={() => setLimit(tenants.length)}>
            Show all
          </button>
        </div>
      )}
    </>
  );
}
