/** An edit is sent as a merge patch of what was changed, and only for the version that was previewed. */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Preview } from "../../inspect/views";
import type { TenantStatus } from "../../views";
import { WORKER_MS, asApiError, post, request, tenantPath } from "../data/api";
import { useDraft } from "../data/drafts";
import { useAction, useChange } from "../data/hooks";
import { go, tenantLink } from "../data/route";
import { Field } from "../parts/field";
import { Heading, Loaded, Notice, Refused } from "../parts/states";
import { type Spec, draftOf } from "./draft";
import { Editor, EditorSwitch, type Typing, typedSpec } from "./editor";
import { patchBetween, patched, pathsIn } from "./json";
import { PreviewReport } from "./preview";

interface Version {
  spec: Spec;
  etag: string;
}

interface Editing extends Typing {
  base: Version;
  /** The keys that someone else has changed meanwhile. */
  theirs?: string[];
}

interface Previewed {
  preview: Preview;
  patch: Spec;
  allowReplace: string[];
}

async function versionOf(slug: string): Promise<Version> {
  const response = await request(tenantPath(slug));
  // A proxy that compresses marks the tag as weak.
  return { spec: (await response.json()) as Spec, etag: `${response.headers.get("etag")}`.replace(/^W\//, "") };
}

/** The same changes, on top of the spec as someone else has left it. */
function rebased({ base, json }: Editing, patch: Spec, current: Version): Editing {
  const spec = patched(current.spec, patch);
  const theirs = pathsIn(patchBetween(base.spec, current.spec));
  return { base: current, draft: draftOf(spec), json: json && JSON.stringify(spec, null, 2), theirs };
}

function Conflict({ base, draft, theirs = [] }: Editing): VNode {
  const both = pathsIn(patchBetween(base.spec, draft.start)).filter((path) => theirs.includes(path));
  return (
    <Notice tone="warn" title="The spec was changed while you were editing" isAlert>
      <p>
        {theirs.length > 0 && `That changed ${theirs.join(", ")}. `}
        Your changes are kept, on top of the new spec. Preview them again.
      </p>
      {both.length > 0 && <p>Yours would replace the other's change to {both.join(", ")}.</p>}
    </Notice>
  );
}

interface ReviewProps extends Previewed {
  isBusy: boolean;
  onBack: () => void;
  onAllow: (labels: string[]) => void;
  onApply: () => void;
}

function Review({ preview, allowReplace, isBusy, onBack, onAllow, onApply }: ReviewProps): VNode {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const unnamed = preview.needsAllowReplace.filter((label) => !allowReplace.includes(label));
  const isBlocked =
    unnamed.length > 0 ? unnamed.some((label) => typed[label]?.trim() !== label) : preview.status === "refused";
  const losing = allowReplace.length > 0 ? `, and lose the disk of ${allowReplace.join(", ")}` : "";
  function onSubmit(event: Event): void {
    event.preventDefault();
    if (unnamed.length > 0) onAllow([...allowReplace, ...unnamed]);
    else onApply();
  }
  return (
    <form class="stack" onSubmit={onSubmit}>
      <PreviewReport preview={preview} />
      {unnamed.map((label) => (
        <Field
          key={label}
          field={{ path: `lose-${label}`, label: `Type ${label} to let that server lose its disk` }}
          value={typed[label] ?? ""}
          onChange={(value) => setTyped({ ...typed, [label]: value })}
        />
      ))}
      <div class="actions last">
        <button type="button" onClick={onBack}>
          Back to editing
        </button>
        <button class={losing ? "primary danger" : "primary"} disabled={isBlocked} aria-disabled={isBlocked || isBusy}>
          {unnamed.length > 0 ? "Preview with that loss" : `Apply${losing}`}
        </button>
      </div>
    </form>
  );
}

function EditForm({ tenant: { slug, name, managed }, opened }: { tenant: TenantStatus; opened: Version }): VNode {
  const [kept, setEditing] = useDraft<Editing>(`edit-${slug}`, { isSecret: true });
  const editing = kept ?? { base: opened, draft: draftOf(opened.spec) };
  const [previewed, setPreviewed] = useState<Previewed>();
  const [sentServers, setSentServers] = useState<number[]>([]);
  const [looking, applying] = [useAction(), useAction()];
  const { base, draft, json } = editing;
  useChange(`${!previewed} ${base.etag}`, () => looking.error || scrollTo(0, 0));

  function meetConflict(patch: Spec, current: Version): void {
    setEditing(rebased(editing, patch, current));
    setPreviewed(undefined);
  }
  async function preview(allowReplace: string[] = []): Promise<void> {
    setSentServers(draft.servers);
    applying.reset();
    const patch = patchBetween(base.spec, typedSpec(editing));
    const signal = AbortSignal.timeout(WORKER_MS);
    const answer = await post<Preview>(tenantPath(slug, "/preview"), { patch, allowReplace }, { signal }).catch(
      (error: unknown) => {
        setPreviewed(undefined);
        throw error;
      },
    );
    if (answer.etag !== base.etag) return meetConflict(patch, await versionOf(slug));
    setPreviewed({ preview: answer, patch, allowReplace });
  }
  async function apply({ patch, allowReplace }: Previewed): Promise<void> {
    const query = new URLSearchParams(allowReplace.map((label) => ["allowReplace", label]));
    try {
      await request(tenantPath(slug, `?${query}`), {
        method: "PATCH",
        body: JSON.stringify(patch),
        ifMatch: base.etag,
      });
    } catch (error) {
      if (![0, 412].includes(asApiError(error).status)) throw error;
      const current = await versionOf(slug);
      if (current.etag === base.etag) throw error;
      // The other edit may be this one, whose answer was lost.
      const missing = pathsIn(patchBetween(current.spec, patched(current.spec, patch)));
      if (missing.length > 0) return meetConflict(patch, current);
    }
    setEditing();
    go(tenantLink(slug), "replaceState");
  }
  const onChange = (typing: Typing): void => setEditing({ base, theirs: editing.theirs, ...typing });
  // What was previewed must be what is on the screen.
  const isLocked = looking.isBusy;
  return (
    <div class="stack narrow">
      <div class="title">
        <Heading key={!previewed} title={`${previewed ? "Preview the edit of" : "Edit"} ${name}`} />
        {!previewed && !isLocked && <EditorSwitch draft={draft} json={json} onChange={onChange} />}
      </div>
      {!managed && <Notice tone="warn" title="It was made elsewhere. An edit takes it over." />}
      {previewed ? (
        <>
          <Refused title="Not applied" error={applying.error} advice="Applying it again is safe." />
          <Review
            {...previewed}
            isBusy={looking.isBusy || applying.isBusy}
            onBack={() => setPreviewed(undefined)}
            onAllow={(labels) => looking.run(() => preview(labels))}
            onApply={() => applying.run(() => apply(previewed))}
          />
        </>
      ) : (
        <form class="stack" noValidate inert={isLocked} onSubmit={looking.submit(() => preview())}>
          {editing.theirs && <Conflict {...editing} />}
          <Editor {...{ draft, json, onChange, sentServers }} error={looking.error} refusal="No preview" isRead>
            <div class="pager">
              <span class="muted">
                {isLocked ? "Working out what would change…" : "Nothing changes until you apply."}
              </span>
              <a class="button" href={tenantLink(slug)} onClick={() => setEditing()}>
                Cancel
              </a>
              <button class="primary" aria-disabled={isLocked}>
                Preview changes
              </button>
            </div>
          </Editor>
        </form>
      )}
    </div>
  );
}

export function Edit({ tenant }: { tenant: TenantStatus }): VNode {
  const [opened, setOpened] = useState<Version>();
  const { run, error } = useAction();
  const reload = (): void => run(() => versionOf(tenant.slug).then(setOpened));
  useEffect(reload, []);
  return (
    <>
      {error && <Heading title={`Edit ${tenant.name}`} />}
      <Loaded resource={{ data: opened, error, reload, isStale: false }} what="the spec">
        {(version) => <EditForm tenant={tenant} opened={version} />}
      </Loaded>
    </>
  );
}
