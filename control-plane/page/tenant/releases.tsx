import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ReleaseList, RollbackRequest } from "../../inspect/views";
import type { TenantStatus } from "../../views";
import { post, tenantPath } from "../data/api";
import { useChange, useSlowResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { go, tenantLink } from "../data/route";
import { stamp } from "../format";
import { Confirm } from "../parts/confirm";
import { Field } from "../parts/field";
import { Empty, Loaded, Section } from "../parts/states";
import { Table } from "../parts/table";
import { isBuilt } from "./actions";

type Release = ReleaseList["releases"][number];

const STATES = { current: ["Current", "good"], kept: ["Kept", "quiet"], gone: ["No longer kept", "quiet"] };
const OLD_SECRETS = {
  path: "old-secrets",
  label: "Return to its secrets too",
  kind: "checkbox",
  hint: "Not if they were changed because they had leaked.",
} as const;

function RollbackDialog({ slug, to, onClose }: { slug: string; to: number; onClose: () => void }): VNode {
  const [oldSecrets, setOldSecrets] = useState("");
  const body: RollbackRequest = { to, oldSecrets: oldSecrets !== "" };
  return (
    <Confirm
      title={`Roll back to release ${to}?`}
      text="The app returns to that release's images and settings, and so does the spec. Its data stays as it is now."
      verb="Roll back"
      refusal="Not rolled back"
      work={() => post(tenantPath(slug, "/rollback"), body)}
      onDone={() => go(tenantLink(slug))}
      onClose={onClose}
    >
      <Field field={OLD_SECRETS} value={oldSecrets} onChange={setOldSecrets} />
    </Confirm>
  );
}

export function Releases({ tenant }: { tenant: TenantStatus }): VNode {
  const { slug, job, error, managed } = tenant;
  const list = useSlowResource<ReleaseList>(tenantPath(slug, "/releases"));
  const [to, setTo] = useState<number>();
  useChange(job === null, () => job || list.reload());
  const canRollBack = useCanChange() && managed && isBuilt(tenant) && !job;
  // After a failed run the spec is ahead of the current release, so that one can be returned to as well.
  const button = ({ state, number }: Release): VNode | false =>
    (state === "kept" || (state === "current" && error !== null)) && (
      <button onClick={() => setTo(number)}>Roll back…</button>
    );
  return (
    <>
      <Loaded resource={list} what="the releases">
        {({ releases }) =>
          releases.length === 0 ? (
            <Empty title="No releases">
              <p>Each change to the app that reaches its server is one.</p>
            </Empty>
          ) : (
            <Section title="Releases" remark="Newest first">
              <Table
                label="Releases"
                rows={releases}
                keyOf={({ number }) => number}
                columns={{
                  Release: ({ number, state }) => (
                    <div class="badges">
                      Release {number} <span class={`badge ${STATES[state][1]}`}>{STATES[state][0]}</span>
                    </div>
                  ),
                  Made: ({ at, actor }) => [at && stamp(at), actor && `by ${actor}`].filter(Boolean).join(" "),
                  Images: ({ images }) =>
                    Object.entries(images).map(([service, image]) => (
                      <div key={service}>
                        {service}: <code>{image}</code>
                      </div>
                    )),
                }}
                actions={canRollBack && button}
              />
            </Section>
          )
        }
      </Loaded>
      {to !== undefined && <RollbackDialog slug={slug} to={to} onClose={() => setTo(undefined)} />}
    </>
  );
}
