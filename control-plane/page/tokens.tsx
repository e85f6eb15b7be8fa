import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { NewToken, TokenList, TokenView } from "../tokens/views";
import { post, request } from "./data/api";
import { useAction, useResource } from "./data/hooks";
import { Confirm } from "./parts/confirm";
import { Ago } from "./parts/facts";
import { Field } from "./parts/field";
import { Secret } from "./parts/secret";
import { Heading, Loaded, Notice, Refused } from "./parts/states";
import { Table } from "./parts/table";

const REFRESH_MS = 10_000;
const ACCESS = { read: "Read-only", full: "Full" };

function Maker({ onChange }: { onChange: () => void }): VNode {
  const [name, setName] = useState("");
  const [access, setAccess] = useState(ACCESS.read);
  const [made, setMade] = useState<NewToken>();
  const { submit, isBusy, error } = useAction();
  async function make(): Promise<void> {
    const body = { name: name.trim(), access: access === ACCESS.full ? "full" : "read" };
    setMade(await post<NewToken>("tokens", body).finally(onChange));
    setName("");
  }
  return (
    <form class="card" noValidate onSubmit={submit(make)}>
      <fieldset>
        <legend>New token</legend>
        <Refused title="No token was made" error={error} advice="If it is in the list, revoke it and make another." />
        {made && (
          <Notice tone="good" title={`The token of ${made.name}. It is not shown again.`} isAlert>
            <Secret key={made.token} what="the token" value={made.token} />
          </Notice>
        )}
        <div class="fields">
          <Field
            field={{ path: "name", label: "Name", hint: "The audit trail names it as the actor." }}
            value={name}
            onChange={setName}
          />
          <Field
            field={{
              path: "access",
              label: "Access",
              options: Object.values(ACCESS),
              hint: "A read-only token sees no logins or logs.",
            }}
            value={access}
            onChange={setAccess}
          />
        </div>
        <div class="actions last">
          <button class="primary" aria-disabled={isBusy}>
            Make token
          </button>
        </div>
      </fieldset>
    </form>
  );
}

function Origin({ fromEnvironment, createdAt, createdBy }: TokenView): VNode {
  if (fromEnvironment || !createdAt) return <code>HIVEFORGE_API_TOKEN</code>;
  return (
    <>
      <Ago time={createdAt} /> {createdBy && `by ${createdBy}`}
    </>
  );
}

export function Tokens({ self }: { self?: string }): VNode {
  const list = useResource<TokenList>("tokens", REFRESH_MS);
  const [revoking, setRevoking] = useState<string>();
  return (
    <div class="stack narrow">
      <Heading title="Tokens" />
      <Loaded resource={list} what="the tokens">
        {({ tokens }) => (
          <div class="card">
            <Table
              label="Tokens"
              rows={tokens}
              keyOf={({ name, createdAt }) => `${name} ${createdAt}`}
              columns={{
                Name: ({ name, revokedAt }) => (
                  <div class="badges">
                    {name}
                    {revokedAt ? (
                      <span class="badge quiet">Revoked</span>
                    ) : (
                      name === self && <span class="badge busy">Yours</span>
                    )}
                  </div>
                ),
                Access: ({ access }) => ACCESS[access],
                Made: (token) => <Origin {...token} />,
                "Last used": ({ lastUsedAt, fromEnvironment }) =>
                  lastUsedAt ? (
                    <Ago time={lastUsedAt} />
                  ) : (
                    <span class="muted">{fromEnvironment ? "Not recorded" : "Never"}</span>
                  ),
              }}
              actions={({ name, revokedAt, fromEnvironment }) =>
                !revokedAt &&
                !fromEnvironment && (
                  <button class="danger" onClick={() => setRevoking(name)}>
                    Revoke…
                  </button>
                )
              }
            />
          </div>
        )}
      </Loaded>
      <Maker onChange={list.reload} />
      {revoking && (
        <Confirm
          title={`Revoke ${revoking}?`}
          text={`It stops working at once, and for good.${revoking === self ? " You are signed in with it." : ""}`}
          verb="Revoke token"
          refusal="Not revoked"
          isDanger
          work={() => request(`tokens/${encodeURIComponent(revoking)}`, { method: "DELETE" })}
          onDone={list.reload}
          onClose={() => setRevoking(undefined)}
        />
      )}
    </div>
  );
}
