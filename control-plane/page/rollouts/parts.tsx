import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { peerInstruction } from "../../../tenants/rotation/result";
import type { Rollout, RolloutSummary } from "../../rollouts/views";
import { inPageTerms } from "../data/page-terms";
import { tenantLink } from "../data/route";
import { type Tone, count, counted } from "../format";
import { Table } from "../parts/table";

type Member = Rollout["tenants"][number];

const PAGE_SIZE = 100;

export const ACTIONS: Record<Rollout["action"], string> = {
  up: "Update",
  repair: "Repair",
  reboot: "Reboot",
  rotate: "Rotation",
};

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

function rotationNotes({ outcome, oldSecrets = [], givenSecrets = [], vpn = [] }: Member): string[] {
  const isLeft = (outcome === "skipped" || outcome === "failed") && oldSecrets.length > 0;
  return [
    ...(isLeft ? [`It still has its old ${oldSecrets.join(", ")}.`] : []),
    ...(givenSecrets.length > 0 ? [`Not replaced, as its spec gives the value: ${givenSecrets.join(", ")}.`] : []),
    ...vpn.map(peerInstruction),
  ];
}

/** Failures come first, so that one is not lost among a thousand tenants. So do those left with old secrets. */
export function Members({ tenants }: { tenants: Member[] }): VNode {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const rank = ({ outcome, wave, oldSecrets }: Member): number =>
    outcome === "failed" || (outcome === "skipped" && oldSecrets?.length) ? -1 : (wave ?? tenants.length);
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
          Outcome: (member) => (
            <>
              <Badge of={member.outcome} />
              {member.message && <small>{inPageTerms(member.message)}</small>}
              {rotationNotes(member).map((note) => (
                <small key={note}>{note}</small>
              ))}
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
