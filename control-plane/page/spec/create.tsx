import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { TenantPage, TenantSummary } from "../../views";
import { asApiError, post } from "../data/api";
import { useDraft } from "../data/drafts";
import { useAction } from "../data/hooks";
import { go, linkTo, tenantLink } from "../data/route";
import { Heading } from "../parts/states";
import { type Draft, type Spec, draftOf, specOf } from "./draft";
import { Editor, EditorSwitch, type Typing, typedSpec } from "./editor";
import { type Namesake, NamesakeNotice, namesakeOf } from "./namesake";

const TYPING_MS = 300;

const COSTS = {
  live: "Its servers are billed from the moment that they exist.",
  lab: "It is built in the lab, and costs nothing.",
  "dry-run": "This is a dry run: no server is created.",
};

function namesIn({ draft, json }: Typing): Spec {
  try {
    const { name, slug } = json === undefined ? specOf(draft) : (JSON.parse(json) as Spec);
    return { name, slug };
  } catch {
    return {};
  }
}

export function Create({ mode }: { mode?: TenantPage["mode"] }): VNode {
  // No field of the form takes a secret.
  const [draft = draftOf(), setDraft] = useDraft<Draft>("new", { isSecret: false });
  const [json, setJson] = useDraft<string>("new-json", { isSecret: true });
  const [sentServers, setSentServers] = useState<number[]>([]);
  const [namesake, setNamesake] = useState<Namesake>();
  const { submit, isBusy, error } = useAction();
  const typing = { draft, json };
  const names = namesIn(typing);
  useEffect(() => {
    let isOver = false;
    const show = (found?: Namesake): void => void (isOver || setNamesake(found));
    const timer = setTimeout(() => void namesakeOf(names).then(show, () => show()), TYPING_MS);
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [JSON.stringify(names)]);

  function onChange(next?: Typing): void {
    setDraft(next?.draft);
    setJson(next?.json);
  }
  async function create(): Promise<void> {
    setSentServers(draft.servers);
    const spec = typedSpec(typing);
    const before = await namesakeOf(spec).catch(() => namesake);
    setNamesake(before);
    // The warning has to have been seen, however quickly the form was sent.
    if (before && before.tenant.slug !== namesake?.tenant.slug) return scrollTo(0, 0);
    const { slug } = await post<TenantSummary>("tenants", spec).catch(async (lost: unknown) => {
      const wasFree = !before?.hasSlug || before.tenant.status === "DESTROYED";
      const after = asApiError(lost).status === 0 && wasFree && (await namesakeOf(spec).catch(() => undefined));
      if (after && after.hasSlug && after.tenant.status !== "DESTROYED") return after.tenant;
      throw lost;
    });
    onChange();
    go(tenantLink(slug), "replaceState");
  }
  return (
    <form class="stack narrow" noValidate onSubmit={submit(create)}>
      <div class="title">
        <Heading title="New tenant" />
        <EditorSwitch {...typing} onChange={onChange} />
      </div>
      {namesake && <NamesakeNotice {...namesake} />}
      <Editor
        {...{ ...typing, onChange, error, sentServers }}
        refusal="Not created"
        advice="Sending the same spec again is safe: it makes no second tenant."
      >
        <div class="pager">
          <span class="muted">{mode && COSTS[mode]}</span>
          <a class="button" href={linkTo("")} onClick={() => onChange()}>
            Cancel
          </a>
          <button class="primary" aria-disabled={isBusy}>
            Create tenant
          </button>
        </div>
      </Editor>
    </form>
  );
}
