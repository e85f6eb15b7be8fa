/** Logins are fetched on request alone, since each look is audited, and are held only while they are shown. */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { CredentialsView } from "../../inspect/views";
import { WORKER_MS, api, tenantPath } from "../data/api";
import { useAction } from "../data/hooks";
import { Secret } from "../parts/secret";
import { Failed, Section } from "../parts/states";
import { Table } from "../parts/table";

const SHOWN_MS = 120_000;

export function Logins({ slug }: { slug: string }): VNode {
  const [logins, setLogins] = useState<CredentialsView>();
  const { run, isBusy, error } = useAction();
  const hide = (): void => setLogins(undefined);
  useEffect(() => {
    const timer = setTimeout(hide, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [logins]);
  const show = (): void =>
    run(() =>
      api<CredentialsView>(tenantPath(slug, "/credentials"), { signal: AbortSignal.timeout(WORKER_MS) }).then(
        setLogins,
      ),
    );
  const { app, registry } = logins ?? {};
  const rows = [
    ...(app ? [{ ...app, what: "App", place: app.url }] : []),
    ...(registry ? [{ ...registry, what: "Registry", place: registry.host }] : []),
  ];
  const button = (
    <button aria-disabled={isBusy} onClick={logins ? hide : show}>
      {logins ? "Hide logins" : "Show logins"}
    </button>
  );
  return (
    <>
      <Failed title="Could not load the logins" error={error} />
      <Section title="Logins" actions={button}>
        {rows.length > 0 ? (
          <Table
            label="Logins"
            rows={rows}
            keyOf={({ what }) => what}
            columns={{
              For: ({ what }) => what,
              At: ({ place }) => place,
              User: ({ user }) => <code class="secret">{user}</code>,
              Password: ({ what, password }) => (
                <Secret what={`the password of the ${what.toLowerCase()}`} value={password} />
              ),
            }}
          />
        ) : (
          <p class="padded muted">
            {logins
              ? "hiveforge has set no login for this tenant."
              : "Each look is recorded in the audit trail. The logins are hidden again after two minutes."}
          </p>
        )}
      </Section>
    </>
  );
}
