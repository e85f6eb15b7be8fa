import type { VNode } from "preact";
import type { RolloutPage } from "../../rollouts/views";
import { withQuery } from "../data/api";
import { useResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { inPageTerms } from "../data/page-terms";
import { linkTo, rolloutLink } from "../data/route";
import { stamp } from "../format";
import { Icon } from "../parts/icon";
import { Pager } from "../parts/pager";
import { Empty, Heading, Loaded } from "../parts/states";
import { Table } from "../parts/table";
import { ACTIONS, Badge, countsText, stateOf } from "./parts";

const REFRESH_MS = 3_000;

export function Rollouts({ query }: { query: URLSearchParams }): VNode {
  const after = query.get("after");
  const page = useResource<RolloutPage>(withQuery("rollouts", { after }), REFRESH_MS);
  return (
    <>
      <div class="title">
        <div>
          <Heading title="Rollouts" />
          <p class="muted">A change to many tenants: one canary, and then waves. The first failure stops it.</p>
        </div>
        {useCanChange() && (
          <a class="button primary" href={linkTo("rollouts/new")}>
            <Icon name="plus" /> New rollout
          </a>
        )}
      </div>
      <Loaded resource={page} what="the rollouts">
        {({ rollouts, next }) =>
          rollouts.length === 0 ? (
            <Empty title="No rollouts yet" />
          ) : (
            <div class="card">
              <Table
                label="Rollouts"
                rows={rollouts}
                keyOf={({ id }) => id}
                columns={{
                  Rollout: ({ id, action, keys, createdAt }) => (
                    <>
                      <a class="name" href={rolloutLink(id)}>
                        {ACTIONS[action]} of {stamp(createdAt)}
                      </a>
                      <small>{keys.join(", ")}</small>
                    </>
                  ),
                  State: (rollout) => (
                    <>
                      <Badge of={stateOf(rollout)} />
                      {rollout.error && <small>{inPageTerms(rollout.error)}</small>}
                    </>
                  ),
                  Tenants: countsText,
                  By: ({ actor }) => actor,
                }}
              />
              <Pager
                summary="Newest first"
                links={{ Newest: !!after && linkTo("rollouts"), Older: !!next && linkTo("rollouts", { after: next }) }}
              />
            </div>
          )
        }
      </Loaded>
    </>
  );
}
