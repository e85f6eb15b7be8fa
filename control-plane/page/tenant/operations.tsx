/** Backups, restores and checks, which run apart from a tenant's job. */
import type { VNode } from "preact";
import type { BackupMade, BackupRestored, BackupVerified } from "../../backups/views";
import type { OperationView } from "../../views";
import { tenantPath } from "../data/api";
import { useChange, useResource } from "../data/hooks";
import { inPageTerms } from "../data/page-terms";
import { type Tone, shortId } from "../format";
import { Ago } from "../parts/facts";
import { Notice } from "../parts/states";

const REFRESH_MS = 2_000;
const STAGES = { queued: "is queued", running: "is under way", done: "is done", failed: "failed" };
const TONES: Record<OperationView["state"], Tone> = { queued: "quiet", running: "busy", done: "good", failed: "bad" };

interface Operations {
  /** The newest of each kind, newest first. */
  latest: OperationView[];
  isUnderWay: (kind: string) => boolean;
  reload: () => void;
}

export function useOperations(slug: string, kinds: string[], onEnd: () => void): Operations {
  const { data, reload } = useResource<{ operations: OperationView[] }>(tenantPath(slug, "/operations"), REFRESH_MS);
  const all = data?.operations.filter(({ kind }) => kinds.includes(kind)) ?? [];
  const newestEnd = data && all.reduce((last, { finishedAt: at }) => (at && at > last ? at : last), "");
  useChange(newestEnd, (before) => before !== undefined && onEnd());
  return {
    latest: all.filter((each) => each === all.find(({ kind }) => kind === each.kind)),
    isUnderWay: (kind) => all.some((each) => each.kind === kind && each.finishedAt === null),
    reload,
  };
}

function remarksOn(result: unknown): string[] {
  const facts = (result ?? {}) as Partial<BackupMade & BackupVerified & BackupRestored>;
  const { id, archives, backupsBefore = [], leftOut = [], withheld = [], warnings = [] } = facts;
  return [
    ...(id ? [`Backup ${shortId(id)}${archives === undefined ? "" : " is whole: each digest matches"}.`] : []),
    ...backupsBefore.slice(0, 1).map((before) => `What it replaced is in backup ${shortId(before.id)}.`),
    ...leftOut.map(({ server, name, reason }) => `${name} on ${server} was left out: ${reason}`),
    ...(withheld.length > 0 ? [`Not restored: ${withheld.join(", ")}.`] : []),
    ...warnings,
  ];
}

export function OperationNotice({ operation, name }: { operation: OperationView; name: string }): VNode {
  const { state, actor, error, createdAt, result } = operation;
  // A check is done whatever it finds.
  const hasFaults = (result as { ok?: boolean } | undefined)?.ok === false;
  return (
    <div role="status">
      <Notice tone={hasFaults ? "warn" : TONES[state]} title={`${name} ${hasFaults ? "found faults" : STAGES[state]}`}>
        {[...(error ? [error.message] : []), ...remarksOn(result)].map((text) => (
          <p key={text}>{inPageTerms(text)}</p>
        ))}
        <p class="muted">
          Asked for by {actor} <Ago time={createdAt} />.
        </p>
      </Notice>
    </div>
  );
}
