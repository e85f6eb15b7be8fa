import type { Duplex } from "node:stream";
import { GENERATED, type GeneratedSecret } from "../../components/resource-names";
import { messageOf } from "../../core/errors";
import { commitPhase, stagePhase, swapPhase, tidyPhase, unpackPhase } from "../../host/backup/phases";
import type { TenantSpec } from "../../spec/types";
import { Operation } from "../shared/audited-operation";
import { type Session, openTenant, refuseIfPulumiRuns, withSession, withTenantLock } from "../shared/session";
import { retireVpnKeys, setAddedPeers, setSecrets } from "../stack/edits";
import type { TenantStack } from "../stack/tenant-stack";
import { addedPeers } from "../stack/vpn-peers";
import type { TenantResult } from "../types";
import { upUnderLock } from "../up";
import { refuseUnsettled, specToReapply, storeChange } from "../up/amend";
import { type Transfer, causeOf, transferOf } from "./backup-session";
import { backUpFirst, chooseFor } from "./restore-backups";
import { type RestorePlan, type Share, planRestore } from "./restore-plan";
import { runDirectly } from "./restore-without-engine";
import { type OpenedBackup, openBackup, resticFor } from "./snapshots";
import type { BackupSummary, RestoreOptions, RestoreResult } from "./types";

interface Job extends Transfer, RestorePlan {
  stack: TenantStack;
  spec: TenantSpec;
  backup: OpenedBackup;
  backupsBefore: BackupSummary[];
}

async function unpack(
  { restic, backup, stamp, operation: { session } }: Job,
  { backupSession, moves, places }: Share,
): Promise<void> {
  await backupSession.run(stagePhase(stamp, places));
  for (const { part, place } of moves) {
    await backupSession.task(`unpack ${place.name}`, () =>
      restic.fetch(`${backup.snapshots.get(part.file)}`, part.file, (archive) => {
        const wire = (data: Duplex): void => void archive.pipe(data).resume();
        return backupSession
          .stream(unpackPhase(stamp, place, part), wire, session.signal)
          .finally(() => archive.unpipe());
      }),
    );
  }
}

function holdingAll<T>([first, ...rest]: Share[], work: () => Promise<T>): Promise<T> {
  return first ? first.backupSession.holding(() => holdingAll(rest, work)) : work();
}

async function tidy(
  { shares, stamp, operation: { session } }: Job,
  old: "keep-old" | "drop-old",
): Promise<Set<string>> {
  const tidied = new Set<string>();
  for (const { backupSession, places } of shares) {
    await backupSession.finish(tidyPhase(stamp, places, old)).then(
      () => tidied.add(backupSession.label),
      (error: unknown) =>
        session.warn(`This restore's working files are left on ${backupSession.label}. ${messageOf(error)}`),
    );
  }
  return tidied;
}

async function restore(job: Job): Promise<RestoreResult> {
  const { stack, spec, stamp, shares, secrets, peers, backup } = job;
  const { session, state } = job.operation;
  const oldData: RestoreResult["oldData"] = [];
  let isCommitted = false;
  let tenant: TenantResult;
  const bringUp = (): Promise<TenantResult> =>
    state.isShared
      ? runDirectly(job.operation, stack)
      : upUnderLock(session, { spec }, { repair: true, rollback: false });
  try {
    for (const share of shares) await unpack(job, share);
    // The services stay stopped until the run below starts them, so the app never sees its data with the wrong secrets.
    const broughtUp = await holdingAll(shares, async () => {
      for (const { backupSession, places } of shares) {
        const steps = await backupSession.task("swap the data", () =>
          backupSession.run(swapPhase(stamp, places, job.swap)),
        );
        oldData.push(
          ...steps.flatMap(({ facts }) => (facts.old ? [{ server: backupSession.label, path: facts.old }] : [])),
        );
      }
      session.signal?.throwIfAborted();
      isCommitted = true;
      for (const { backupSession, places } of shares) await backupSession.finish(commitPhase(stamp, places));
      await storeChange(stack, state, (editor) => {
        setSecrets(editor, state, secrets.adopted);
        retireVpnKeys(editor, state, job.swap.retiredVpnKeys ?? []);
        if (peers.length > 0) setAddedPeers(editor, state, [...addedPeers(state), ...peers]);
      });
      return state.suspendedAt ? undefined : bringUp();
    });
    // A suspended tenant's run waits for any hold to end, and its app stays stopped without one.
    tenant = broughtUp ?? (await bringUp());
  } catch (error) {
    await tidy(job, "keep-old");
    const kept = oldData.map(({ server, path }) => `\n  ${server}: ${path}`).join("");
    throw new Error(
      isCommitted
        ? `The restore stopped partway; run it again. ${causeOf(session, error)}\nData that it replaced is kept in:${kept}`
        : `Nothing was restored, and the tenant keeps its data. ${causeOf(session, error)}`,
    );
  }

  secrets.warnings.forEach(session.warn);
  const hasChanged = peers.length > 0 || Object.keys(secrets.adopted).length > 0;
  if (state.isShared && hasChanged) {
    session.warn(
      `Run \`pulumi up\` with the program of the stack ${stack.shortName}, so that its outputs and other resources get the restored secrets and peers.`,
    );
  }
  const isHealthy = !tenant.error;
  const tidied = await tidy(job, isHealthy ? "drop-old" : "keep-old");
  return {
    backup: backup.summary,
    backupsBefore: job.backupsBefore,
    repository: job.restic.location.address,
    parts: shares
      .flatMap(({ moves }) => moves)
      .map(({ part, from, to }) => ({ server: to, name: part.name, bytes: part.bytes, from })),
    peers: peers.map(({ name }) => name),
    withheld: secrets.withheld.map((key) => GENERATED[key]),
    leftOut: job.leftOut,
    oldData: oldData.filter(({ server }) => !isHealthy || !tidied.has(server)),
    tenant,
    warnings: [...new Set([...tenant.warnings, ...session.warnings])],
  };
}

async function open(session: Session, slug: string): Promise<{ operation: Operation; stack: TenantStack }> {
  const { stack, state } = await openTenant(session, slug);
  const operation = await Operation.open("restore", session, slug, state);
  // A tenant that has never been healthy may be one that needs its data to become so.
  refuseUnsettled(operation, true);
  return { operation, stack };
}

/** The backup that `restoreTenant` would take with these options. */
export function backupToRestore(slug: string, options: RestoreOptions = {}): Promise<BackupSummary> {
  return withSession(options, async (session) =>
    chooseFor(resticFor(options), (await open(session, slug)).operation, options),
  );
}

/**
 * Replaces a tenant's data with a backup's, without asking, and runs its phases again. A rebuilt tenant or a clone also
 * gets the backup's secrets and VPN peers, except those that were revoked since. If that run fails it resolves all the
 * same, with the failure in `tenant` and the replaced data kept.
 * @throws InputError or BusyError before anything is changed, and Error, which says how far it got, if the copy fails.
 */
export function restoreTenant(slug: string, options: RestoreOptions = {}): Promise<RestoreResult> {
  return withTenantLock(slug, "restore", options, async (session) => {
    const restic = resticFor(options);
    const { operation, stack } = await open(session, slug);
    await refuseIfPulumiRuns(session, stack);
    const transfer = transferOf(operation, restic);
    const backup = await openBackup(restic, await chooseFor(restic, operation, options));
    operation.hide(Object.values(backup.manifest.secrets));
    const { registryOnly = false } = options;
    const spec = operation.state.isShared ? operation.spec : await specToReapply(operation);
    await session.backend.requireEngine();
    const job = {
      ...transfer,
      ...(await planRestore(transfer, backup, registryOnly)),
      stack,
      spec,
      backup,
      backupsBefore: options.backupFirst ? await backUpFirst(restic, operation, options) : [],
    };
    return operation.recorded(
      {
        repository: restic.location.address,
        snapshot: backup.summary.id,
        from: backup.summary.slug,
        registry_only: registryOnly,
        adopted: Object.keys(job.secrets.adopted).map((key) => GENERATED[key as GeneratedSecret]),
      },
      () => restore(job),
      ({ tenant, peers, withheld, leftOut, oldData }) => ({
        status: tenant.error ? "failed" : "ok",
        error: tenant.error?.message,
        peers,
        withheld,
        left_out: leftOut,
        old_data: oldData,
      }),
    );
  });
}
