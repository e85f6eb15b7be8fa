import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { BackupList } from "../../backups/views";
import type { TenantStatus } from "../../views";
import { post, tenantPath } from "../data/api";
import { useAction, useChange, useSlowResource } from "../data/hooks";
import { useCanChange } from "../data/login";
import { shortId, size, stamp } from "../format";
import { Confirm } from "../parts/confirm";
import { Ago } from "../parts/facts";
import { Field } from "../parts/field";
import { Listed, Loaded, Notice, Refused, Section } from "../parts/states";
import { Table } from "../parts/table";
import { isBuilt } from "./actions";
import { OperationNotice, useOperations } from "./operations";

type Backup = BackupList["backups"][number];

const NAMES: Record<string, string> = { backup: "The backup", verify: "The verification", restore: "The restore" };

function Marks({ id, before, partial, earlierTenant }: Backup): VNode {
  return (
    <div class="badges">
      <code title={id}>{shortId(id)}</code>
      {before && <span class="badge quiet">Before a {before}</span>}
      {partial && <span class="badge warn">Partial</span>}
      {earlierTenant && <span class="badge warn">From before it was destroyed</span>}
    </div>
  );
}

interface RestoreProps {
  tenant: TenantStatus;
  backup: Backup;
  onSent: () => void;
  onClose: () => void;
}

function RestoreDialog({ tenant: { slug, url }, backup, onSent, onClose }: RestoreProps): VNode {
  const [backupFirst, setBackupFirst] = useState(true);
  const isMoved = url !== null && !`.${url.split(/[/:]+/)[1]}`.endsWith(`.${backup.domain}`);
  const cautions = [
    backup.earlierTenant && "It is of an earlier tenant with this slug. Make sure that it was the same customer.",
    isMoved && `It was made under another domain, ${backup.domain}.`,
    backup.partial && "It lacks some of the tenant's data.",
  ].filter((caution) => caution !== false);
  const body = { backup: backup.id, backupFirst, from: isMoved ? slug : undefined };
  const since = backupFirst ? "is then only in the backup that is made first" : "is lost for good";
  return (
    <Confirm
      title={`Restore the backup of ${stamp(backup.at)}?`}
      text={`The tenant's data is replaced, and its site is away meanwhile. What was written since ${since}.`}
      verb="Restore backup"
      refusal="Not restored"
      word={slug}
      work={() => post(tenantPath(slug, "/restore"), body).finally(onSent)}
      onDone={() => scrollTo(0, 0)}
      onClose={onClose}
    >
      <Listed tone="warn" title="About this backup" items={cautions} />
      <Field
        field={{ path: "backup-first", label: "Back it up first", kind: "checkbox" }}
        value={backupFirst ? "on" : ""}
        onChange={(value) => setBackupFirst(value !== "")}
      />
    </Confirm>
  );
}

export function Backups({ tenant }: { tenant: TenantStatus }): VNode {
  const { slug, backup: last } = tenant;
  const list = useSlowResource<BackupList>(tenantPath(slug, "/backups"));
  const { latest, isUnderWay, reload } = useOperations(slug, Object.keys(NAMES), list.reload);
  const [restoring, setRestoring] = useState<Backup>();
  const { run, isBusy, error } = useAction();
  // The dialog closes although its own answer may have been lost, or it would invite a second restore.
  useChange(latest.find(({ kind }) => kind === "restore")?.id, () => setRestoring(undefined));
  const canChange = useCanChange();
  const canTouch = canChange && tenant.managed && isBuilt(tenant);
  const start = (label: string, kind: string, route: string): VNode => (
    <button
      aria-disabled={isBusy || isUnderWay(kind)}
      onClick={() => isUnderWay(kind) || run(() => post(tenantPath(slug, route)).finally(reload))}
    >
      {label}
    </button>
  );
  const actions = (backup: Backup): VNode => (
    <>
      {start("Verify", "verify", `/backups/${encodeURIComponent(backup.id)}/verify`)}
      {canTouch && !isUnderWay("restore") && (
        <button class="danger" onClick={() => setRestoring(backup)}>
          Restore…
        </button>
      )}
    </>
  );
  const isErrorShown = latest.some((operation) => operation.error?.message === last?.error);
  return (
    <>
      {last?.overdue && <Notice tone="bad" title="Its backup is overdue" />}
      <Listed tone="bad" title="The last backup failed" items={last?.error && !isErrorShown ? [last.error] : []} />
      <Refused title="Not started" error={error} />
      {latest.map((operation) => (
        <OperationNotice key={operation.id} operation={operation} name={`${NAMES[operation.kind]}`} />
      ))}
      <Section title="Backups" remark="Newest first" actions={canTouch && start("Back up now", "backup", "/backups")}>
        <Loaded resource={list} what="the backups">
          {({ backups }) =>
            backups.length === 0 ? (
              <p class="padded muted">It has no backup yet.</p>
            ) : (
              <Table
                label="Backups"
                rows={backups}
                keyOf={({ id }) => id}
                columns={{
                  Made: ({ at }) => (
                    <>
                      {stamp(at)}
                      <small>
                        <Ago time={at} />
                      </small>
                    </>
                  ),
                  Id: (backup) => <Marks {...backup} />,
                  Size: ({ bytes }) => size(bytes),
                  Servers: ({ servers }) => servers.join(", "),
                }}
                actions={canChange && actions}
              />
            )
          }
        </Loaded>
      </Section>
      {restoring && (
        <RestoreDialog tenant={tenant} backup={restoring} onSent={reload} onClose={() => setRestoring(undefined)} />
      )}
    </>
  );
}
