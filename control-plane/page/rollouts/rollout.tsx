import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Rollout as RolloutView } from "../../rollouts/views";
import { post } from "../data/api";
import { useChange, useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { linkTo } from "../data/route";
import { stamp } from "../format";
import { Confirm } from "../parts/confirm";
import { Ago, Facts } from "../parts/facts";
import { Heading, Listed, Loaded } from "../parts/states";
import { ACTIONS, Badge, Members, countsText, stateOf } from "./parts";

const REFRESH_MS = 2_000;

const QUESTIONS = {
  Resume: { refusal: "Not resumed", text: "The tenants that failed are tried again, and then it goes on." },
  Cancel: { refusal: "Not cancelled", text: "No further tenant is changed. Those that were changed stay so." },
  Revert: {
    refusal: "Not reverted",
    text: "Each tenant that it changed gets its earlier spec back, unless it has been edited since.",
  },
};
type Question = keyof typeof QUESTIONS;

function questionsFor({ state, reverting, keys, tenants }: RolloutView): Question[] {
  const hasChanged = tenants.some(({ outcome }) => outcome !== "pending" && outcome !== "skipped");
  const offered: (Question | false)[] = [
    state === "stopped" && "Resume",
    (state === "running" || state === "stopped") && "Cancel",
    keys.length > 0 && hasChanged && (!reverting || state === "cancelled") && "Revert",
  ];
  return offered.filter((question) => question !== false);
}

function Details({ rollout, reload }: { rollout: RolloutView; reload: () => void }): VNode {
  const { id, action, keys, secrets, waveSize, watchSeconds, actor, error, createdAt, updatedAt, tenants } = rollout;
  const [asked, setAsked] = useState<Question>();
  const questions = questionsFor(rollout);
  useChange(questions.join(), () => asked && !questions.includes(asked) && setAsked(undefined));
  const facts = {
    Tenants: countsText(rollout),
    ...(secrets
      ? { Secrets: <code>{secrets.join(", ")}</code> }
      : { Keys: keys.length > 0 ? <code>{keys.join(", ")}</code> : <span class="muted">None</span> }),
    Waves: `Of ${waveSize}, watched for ${watchSeconds} s`,
    By: actor,
    Updated: <Ago time={updatedAt} />,
  };
  return (
    <>
      <div class="title">
        <div class="badges">
          <Heading title={`${ACTIONS[action]} of ${stamp(createdAt)}`} />
          <span role="status">
            <Badge of={stateOf(rollout)} />
          </span>
        </div>
        {useCanChange() && (
          <div class="actions">
            {questions.map((question) => (
              <button
                key={question}
                class={question === "Resume" ? "primary" : undefined}
                onClick={() => setAsked(question)}
              >
                {question}…
              </button>
            ))}
          </div>
        )}
      </div>
      <Listed
        tone="bad"
        title={rollout.state === "reverted" || rollout.state === "done" ? "What is left" : "Why it stopped"}
        items={error ? [error] : []}
      />
      <Facts facts={facts} />
      <div class="card">
        <Members tenants={tenants} />
      </div>
      {asked && (
        <Confirm
          {...QUESTIONS[asked]}
          title={`${asked} this rollout?`}
          verb={`${asked} rollout`}
          dismissal="Leave it"
          work={() => post(`rollouts/${encodeURIComponent(id)}/${asked.toLowerCase()}`)}
          onDone={reload}
          onClose={() => setAsked(undefined)}
        />
      )}
    </>
  );
}

export function Rollout({ id }: { id: string }): VNode {
  const rollout = useResource<RolloutView>(`rollouts/${encodeURIComponent(id)}`, REFRESH_MS);
  return (
    <>
      <nav class="crumbs" aria-label="Breadcrumb">
        <a href={linkTo("rollouts")}>Rollouts</a> / <span>{id}</span>
      </nav>
      {rollout.error && !rollout.data && <Heading title="Rollout" />}
      <Loaded resource={rollout} what="the rollout">
        {(data) => <Details rollout={data} reload={rollout.reload} />}
      </Loaded>
    </>
  );
}
