/** A spec as a form or as JSON, with each problem beside its key. A new tenant and an edit share it. */
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { FieldSpec, Problem } from "../../views";
import { ApiError } from "../data/api";
import { counted } from "../format";
import { Field } from "../parts/field";
import { Icon } from "../parts/icon";
import { Failed, Notice, Refused } from "../parts/states";
import { type Draft, type DraftField, type Spec, dateProblems, fieldAt, fieldsIn, fieldsOf } from "./draft";
import { movedProblems, serverFields, specOf, valueOf } from "./draft";
import { objectIn } from "./json";

const JSON_FIELD = {
  path: "json",
  label: "Spec",
  kind: "lines",
  hint: "JSON, with any key of a spec. It may hold secrets, so it is not kept over a reload.",
} as const;

export interface Typing {
  draft: Draft;
  /** In place of the form. */
  json?: string;
}

interface Props extends Typing {
  onChange: (typing: Typing) => void;
}

/** @throws ApiError if what is typed is no spec at all. */
export function typedSpec({ draft, json }: Typing): Spec {
  if (json !== undefined) return objectIn(json, "The spec");
  const problems = dateProblems(draft);
  if (problems.length > 0) throw new ApiError(422, "", problems);
  return specOf(draft);
}

function Form({ draft, problems, onChange }: Props & { problems: Problem[] }): VNode {
  const change = (changes: Partial<Draft>): void => onChange({ draft: { ...draft, ...changes } });
  const { servers, nextServer } = draft;
  const show = (field: DraftField): VNode | false =>
    // A slug never changes.
    (field.path !== "slug" || !draft.start.slug) && (
      <Field
        key={field.key}
        field={field}
        value={valueOf(draft, field)}
        problems={problems.filter(({ path }) => fieldAt([field], path))}
        onChange={(value) => change({ values: { ...draft.values, [field.key]: value } })}
      />
    );
  const group = (title: FieldSpec["group"]): VNode => (
    <fieldset>
      <legend>{title}</legend>
      <div class="fields">{fieldsIn(title).map(show)}</div>
    </fieldset>
  );
  const add = (): void => change({ servers: [...servers, nextServer], nextServer: nextServer + 1 });
  return (
    <>
      {group("Tenant")}
      {servers.map((row, index) => (
        <fieldset key={index}>
          <legend>Server {index + 1}</legend>
          <div class="fields short">{serverFields(row, index).map(show)}</div>
          <div class="actions">
            {index === servers.length - 1 && (
              <button type="button" onClick={add}>
                <Icon name="plus" /> Add a server
              </button>
            )}
            {servers.length > 1 && (
              <button type="button" onClick={() => change({ servers: servers.filter((each) => each !== row) })}>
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

export function EditorSwitch({ draft, json, onChange }: Props): VNode {
  function onClick(): void {
    const written = JSON.stringify(specOf(draft), null, 2);
    if (json === undefined) onChange({ draft, json: written });
    else if (json === written || confirm("Go back to the form, and lose your edits to the JSON?")) onChange({ draft });
  }
  return (
    <button type="button" onClick={onClick}>
      {json === undefined ? "Edit as JSON" : "Back to the form"}
    </button>
  );
}

interface EditorProps extends Props {
  error?: ApiError;
  /** The rows as they were in the request that met `error`. */
  sentServers: number[];
  refusal: string;
  advice?: string;
  /** The request changes nothing, so a lost answer is a plain failure. */
  isRead?: boolean;
  /** What follows the fields. */
  children: ComponentChildren;
}

export function Editor({ error, sentServers, refusal, advice, isRead, children, ...props }: EditorProps): VNode {
  const { draft, json, onChange } = props;
  const summary = useRef<HTMLDivElement>(null);
  useEffect(() => summary.current?.focus(), [error]);
  const Unsent: typeof Refused = isRead ? Failed : Refused;
  const found = error?.problems ?? [];
  // With JSON, every problem stands under the one field.
  const problems = json === undefined ? movedProblems(found, sentServers, draft) : found;
  const unplaced = json === undefined ? problems.filter(({ path }) => !fieldAt(fieldsOf(draft), path)) : [];
  return (
    <>
      {error && (found.length === 0 || problems.length > 0) && (
        <div ref={summary} tabIndex={-1}>
          {found.length === 0 ? (
            <Unsent title={refusal} error={error} advice={advice} />
          ) : (
            <Notice tone="bad" title={`The spec has ${counted(problems.length, "problem")}`} isAlert>
              {unplaced.map(({ path, message }) => (
                <p key={path + message}>
                  <code>{path}</code> {message}
                </p>
              ))}
              {unplaced.length < problems.length && <p>See what is marked below.</p>}
            </Notice>
          )}
        </div>
      )}
      <div class="card">
        {json === undefined ? (
          <Form {...props} problems={problems} />
        ) : (
          <div class="padded">
            <Field
              field={JSON_FIELD}
              value={json}
              problems={problems}
              onChange={(text) => onChange({ draft, json: text })}
            />
          </div>
        )}
        {children}
      </div>
    </>
  );
}
