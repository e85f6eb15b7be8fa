import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { FieldSpec, Problem, TenantPage, TenantSummary } from "../../views";
import { api } from "../data/api";
import { useAction } from "../data/hooks";
import { go, linkTo, tenantLink } from "../data/route";
import { counted } from "../format";
import { Icon } from "../parts/icon";
import { Heading, Notice } from "../parts/states";
import { type Draft, fieldAt, fieldsIn, fieldsOf, serverFields, specOf, withoutServer } from "./draft";
import { Field } from "./field";

const JSON_FIELD: FieldSpec = {
  group: "Tenant",
  path: "json",
  label: "Spec",
  kind: "lines",
  hint: "JSON, with any key that POST /tenants takes.",
};

const COSTS = {
  live: "Its servers are billed from the moment that they exist.",
  lab: "It is built in the lab, and costs nothing.",
  "dry-run": "This is a dry run: no server is created.",
};

interface FormProps {
  draft: Draft;
  problems: Problem[];
  onChange: (draft: Draft) => void;
}

function Form({ draft, problems, onChange }: FormProps): VNode {
  const show = (field: FieldSpec): VNode => (
    <Field
      key={field.path}
      field={field}
      value={draft.values[field.path] ?? ""}
      problems={problems.filter(({ path }) => fieldAt([field], path))}
      onChange={(value) => onChange({ ...draft, values: { ...draft.values, [field.path]: value } })}
    />
  );
  const group = (title: FieldSpec["group"]): VNode => (
    <fieldset>
      <legend>{title}</legend>
      <div class="fields">{fieldsIn(title).map(show)}</div>
    </fieldset>
  );
  return (
    <>
      {group("Tenant")}
      {Array.from({ length: draft.servers }, (_, index) => (
        <fieldset key={index}>
          <legend>Server {index + 1}</legend>
          <div class="fields short">{serverFields(index).map(show)}</div>
          <div class="actions">
            {index === draft.servers - 1 && (
              <button type="button" onClick={() => onChange({ ...draft, servers: draft.servers + 1 })}>
                <Icon name="plus" /> Add a server
              </button>
            )}
            {draft.servers > 1 && (
              <button type="button" onClick={() => onChange(withoutServer(draft, index))}>
                Remove server {index + 1}
              </button>
            )}
          </div>
        </fieldset>
      ))}
      {group("App")}
      {group("Lifetime")}
    </>
  );
}

export function Create({ mode }: { mode?: TenantPage["mode"] }): VNode {
  const [draft, setDraft] = useState<Draft>({ values: {}, servers: 1 });
  const [json, setJson] = useState<string>();
  const { submit, isBusy, error } = useAction();
  const summary = useRef<HTMLDivElement>(null);
  useEffect(() => summary.current?.focus(), [error]);
  const problems = error?.problems ?? [];
  const written = JSON.stringify(specOf(draft), null, 2);
  // With JSON, every problem stands under the one field.
  const unplaced = json === undefined ? problems.filter(({ path }) => !fieldAt(fieldsOf(draft), path)) : [];

  async function create(): Promise<void> {
    const { slug } = await api<TenantSummary>("tenants", { method: "POST", body: json ?? written });
    go(tenantLink(slug), "replaceState");
  }
  function switchEditor(): void {
    if (json === undefined) setJson(written);
    else if (json === written || confirm("Go back to the form, and lose your edits to the JSON?")) setJson(undefined);
  }
  return (
    <form class="stack narrow" noValidate onSubmit={submit(create)}>
      <div class="title">
        <Heading title="New tenant" />
        <button type="button" onClick={switchEditor}>
          {json === undefined ? "Edit as JSON" : "Back to the form"}
        </button>
      </div>
      {error && (
        <div ref={summary} tabIndex={-1}>
          <Notice
            tone="bad"
            title={problems.length > 0 ? `The spec has ${counted(problems.length, "problem")}` : "Not created"}
            isAlert
          >
            {problems.length === 0 && <p>{error.message}</p>}
            {unplaced.map(({ path, message }) => (
              <p key={path + message}>
                <code>{path}</code> {message}
              </p>
            ))}
            {unplaced.length < problems.length && <p>See what is marked below.</p>}
          </Notice>
        </div>
      )}
      <div class="card">
        {json === undefined ? (
          <Form draft={draft} problems={problems} onChange={setDraft} />
        ) : (
          <div class="padded">
            <Field field={JSON_FIELD} value={json} problems={problems} onChange={setJson} />
          </div>
        )}
        <div class="pager">
          <span class="muted">{mode && COSTS[mode]}</span>
          <a class="button" href={linkTo("")}>
            Cancel
          </a>
          <button class="primary" aria-disabled={isBusy}>
            Create tenant
          </button>
        </div>
      </div>
    </form>
  );
}
