import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { DEFAULT_WATCH_SECONDS, DEFAULT_WAVE_SIZE } from "../../../tenants/rollout/limits";
import { ROTATABLE } from "../../../tenants/rotation/names";
import type { Rollout, RolloutPreview, RolloutRequest } from "../../rollouts/views";
import type { FieldSpec } from "../../views";
import { ApiError, WORKER_MS, post } from "../data/api";
import { useDraft } from "../data/drafts";
import { useAction } from "../data/hooks";
import { go, linkTo, rolloutLink } from "../data/route";
import { counted } from "../format";
import { Field } from "../parts/field";
import { Failed, Heading, Refused, Section } from "../parts/states";
import { type Spec, fieldsIn } from "../spec/draft";
import { objectIn } from "../spec/json";
import { ACTIONS, Members } from "./parts";

type Values = Partial<Record<keyof typeof FIELDS, string>>;

const [NAMED, BY_TIER, ALL] = ["Those that I name", "All of one tier", "All"];
const TIERS = fieldsIn("Tenant").find(({ path }) => path === "tier")?.options ?? [];

const FIELDS = {
  select: { label: "Tenants", options: [ALL, BY_TIER, NAMED] },
  tier: { label: "Tier", options: TIERS },
  slugs: { label: "Slugs", hint: "With spaces or commas between them. The first is the canary." },
  action: { label: "Action", options: Object.values(ACTIONS) },
  image: { label: "Container image", placeholder: "As it is" },
  patch: {
    label: "Other changes",
    kind: "lines",
    placeholder: '{ "app": { "env": { "THEME": "dark" } } }',
    hint: "A JSON merge patch, in which null removes a key. With no change at all, each tenant is brought up to this version of hiveforge.",
  },
  "server-secret": { label: "Server secret", kind: "checkbox", hint: "Every team's flags change." },
  "registry-password": { label: "Registry password", kind: "checkbox" },
  "app-secret-key": { label: "Session key", kind: "checkbox", hint: "Everyone is logged out of the app." },
  "admin-password": { label: "Admin password", kind: "checkbox" },
  "ssh-key": { label: "SSH key", kind: "checkbox" },
  "vpn-key": { label: "VPN key", kind: "checkbox", hint: "Each peer must be given the new public key." },
  waveSize: { label: "Tenants in a wave", kind: "number", placeholder: `${DEFAULT_WAVE_SIZE}` },
  watchSeconds: { label: "Seconds to watch each wave", kind: "number", placeholder: `${DEFAULT_WATCH_SECONDS}` },
} satisfies Record<string, Omit<FieldSpec, "group" | "path">>;

function numberIn(values: Values, key: "waveSize" | "watchSeconds"): number | undefined {
  const text = values[key]?.trim();
  if (text && !/^\d+$/.test(text)) throw new ApiError(422, `${FIELDS[key].label} must be a whole number.`);
  return text ? Number(text) : undefined;
}

function requestOf(values: Values): RolloutRequest {
  const action = (Object.keys(ACTIONS) as Rollout["action"][]).find((each) => ACTIONS[each] === values.action) ?? "up";
  const slugs = values.slugs?.match(/[^\s,]+/g) ?? [];
  const tier = values.tier ?? TIERS[0];
  const select = values.select === NAMED ? { slugs } : values.select === BY_TIER ? { tier } : { all: true };
  const pace = { waveSize: numberIn(values, "waveSize"), watchSeconds: numberIn(values, "watchSeconds") };
  if (action === "rotate") {
    const secrets = ROTATABLE.filter((secret) => values[secret]);
    if (secrets.length === 0) throw new ApiError(422, "Tick at least one secret to replace.");
    return { select, action, secrets, ...pace };
  }
  if (action !== "up") return { select, action, ...pace };
  const patch = values.patch?.trim() ? objectIn(values.patch, "The patch") : {};
  const image = values.image?.trim();
  if (image) patch.app = { ...(patch.app as Spec), image };
  return { select, action, patch, ...pace };
}

function Fields({ values, onChange }: { values: Values; onChange: (values: Values) => void }): VNode {
  const field = (path: keyof Values): VNode => (
    <Field
      key={path}
      field={{ ...FIELDS[path], path }}
      value={values[path] ?? ""}
      onChange={(value) => onChange({ ...values, [path]: value })}
    />
  );
  const groups: Record<string, (keyof Values | false)[]> = {
    Who: ["select", values.select === BY_TIER && "tier", values.select === NAMED && "slugs"],
    What: (values.action ?? ACTIONS.up) === ACTIONS.up ? ["action", "image", "patch"] : ["action"],
    ...(values.action === ACTIONS.rotate && { "Secrets to replace": [...ROTATABLE] }),
    Pace: ["waveSize", "watchSeconds"],
  };
  return (
    <>
      {Object.entries(groups).map(([title, paths]) => (
        <fieldset key={title}>
          <legend>{title}</legend>
          <div class="fields">{paths.map((path) => path && field(path))}</div>
        </fieldset>
      ))}
    </>
  );
}

export function NewRollout(): VNode {
  const [values = {}, setValues] = useDraft<Values>("rollout", { isSecret: true });
  const [previewed, setPreviewed] = useState<RolloutPreview & { request: RolloutRequest }>();
  const [looking, starting] = [useAction(), useAction()];
  async function preview(): Promise<void> {
    const request = requestOf(values);
    const signal = AbortSignal.timeout(WORKER_MS);
    starting.reset();
    setPreviewed({ ...(await post<RolloutPreview>("rollouts/preview", request, { signal })), request });
  }
  async function start(): Promise<void> {
    const { id } = await post<Rollout>("rollouts", previewed?.request);
    setValues();
    go(rolloutLink(id), "replaceState");
  }
  if (previewed) {
    const taking = previewed.tenants.filter(({ outcome }) => outcome === "pending").length;
    const remark = `${counted(taking, "tenant")} would take part, of ${previewed.tenants.length} selected.`;
    const advice = "Look in the list of rollouts before you start it again.";
    return (
      <div key="preview" class="stack">
        <Heading title="Preview the rollout" />
        <Refused title="Not started" error={starting.error} advice={advice} />
        <Section title={ACTIONS[previewed.request.action ?? "up"]} remark={remark}>
          <Members tenants={previewed.tenants} />
        </Section>
        <div class="actions last">
          <button onClick={() => setPreviewed(undefined)}>Back to editing</button>
          <button
            class="primary"
            disabled={taking === 0}
            aria-disabled={taking === 0 || starting.isBusy}
            onClick={() => starting.run(start)}
          >
            Start rollout
          </button>
        </div>
      </div>
    );
  }
  return (
    <form class="stack narrow" noValidate onSubmit={looking.submit(preview)}>
      <Heading title="New rollout" />
      <Failed title="No preview" error={looking.error} />
      <div class="card">
        <Fields values={values} onChange={setValues} />
        <div class="pager">
          <span class="muted">Nothing changes until you start it.</span>
          <a class="button" href={linkTo("rollouts")} onClick={() => setValues()}>
            Cancel
          </a>
          <button class="primary" aria-disabled={looking.isBusy}>
            Preview rollout
          </button>
        </div>
      </div>
    </form>
  );
}
