import { createHash } from "node:crypto";
import type { Duplex, Writable } from "node:stream";
import { linkSignals, untilAborted } from "../../core/abort";
import { packPhase, programPhase, snapshotPhase } from "../../host/backup/phases";
import { KINDS, type Kind, type Place, type StoredPlace, projectOf } from "../../host/backup/places";
import type { SecretValues } from "../../host/keyring";
import { domainOf } from "../../spec/hostnames";
import { servicesOf } from "../../spec/roles";
import { factsOf } from "../../ssh/run-phase";
import { historyOf } from "../../state/record";
import { Operation } from "../shared/audited-operation";
import { type Session, withTenantLock } from "../shared/session";
import { addedPeers } from "../stack/vpn-peers";
import { type BackupSession, type Transfer, causeOf, transferOf } from "./backup-session";
import { type Source, findSources, refuseGaps } from "./backup-sources";
import type { StoredPart, StoredServer } from "./manifest";
import { type RemoteCopy, withRemoteCopy } from "./remote-copy";
import { ensureRepository } from "./repository";
import { type Heading, type Marks, entryOf, resticFor, storeManifest } from "./snapshots";
import { Spool } from "./spool";
import { thinBackups } from "./thinning";
import type { BackupOptions, BackupResult, BackupSummary } from "./types";

interface Job extends Transfer {
  heading: Heading;
  holds: BackupResult["holds"];
}

type Request = BackupOptions & Pick<Marks, "requestId">;

/** Another tenant's backup locks the whole repository while it deletes old data. */
const STORE_PATIENCE_MS = 3_600_000;
const MOST_BUFFERED = 1 << 20;

/**
 * Writes an archive to restic's input, and shows each chunk to `measure`. Answers the server's digest of it, unless it
 * has compared that by itself.
 * @param gone Says that restic has gone.
 */
type Packer = (input: Writable, measure: (chunk: Buffer) => void, gone: AbortSignal) => Promise<string | undefined>;

function packAtRest(backupSession: BackupSession, place: Place): Packer {
  return async (input, measure, gone) => {
    const wire = (data: Duplex): void => void data.end().on("data", measure).pipe(input, { end: false });
    return factsOf(await backupSession.stream(packPhase(place), wire, gone)).sha256 ?? "";
  };
}

/** The server may no longer have all of the archive's bytes, so its digest is of what it sent, which `framesOf` checks. */
function packCopy(copy: RemoteCopy, index: number): Packer {
  return async (input, measure, gone) => {
    // A write fails only if restic has gone, and then its error is the one to report.
    const written = (chunk: Buffer): Promise<void> =>
      new Promise((resolve) => input.write(chunk, (error) => error || resolve()));
    const { signal, unlink } = linkSignals(gone, copy.lost);
    try {
      for await (const chunk of copy.archive(index)) {
        measure(chunk);
        signal.throwIfAborted();
        if (input.writableLength < MOST_BUFFERED) input.write(chunk);
        else await untilAborted(written(chunk), signal);
      }
      return undefined;
    } finally {
      unlink();
    }
  };
}

async function storePart(
  { restic, heading }: Job,
  label: string,
  place: StoredPlace,
  file: string,
  pack: Packer,
): Promise<StoredPart> {
  const hash = createHash("sha256");
  const part: StoredPart = {
    kind: place.kind,
    name: place.name,
    file,
    bytes: 0,
    sha256: "",
    travelled: place.travelled,
    isFormer: place.isFormer,
  };
  const measure = (chunk: Buffer): void => {
    hash.update(chunk);
    part.bytes += chunk.length;
  };
  await restic.store(entryOf(heading, file), async (input, gone) => {
    const sent = await pack(input, measure, gone);
    part.sha256 = hash.digest("hex");
    if (sent !== undefined && sent !== part.sha256)
      throw new Error(`${label}: what arrived of ${place.name} is not what was sent.`);
  });
  return part;
}

async function backUpServer(job: Job, { server, backupSession, places, leftOut }: Source): Promise<StoredServer> {
  const { label, role } = server;
  const hostKey = job.operation.state.sshTarget(label)?.hostKey;
  const stored = { label, hostKey, services: [...servicesOf(role)], leftOut };
  if (!backupSession) return { ...stored, parts: [] };
  const parts: StoredPart[] = [];
  const send = async (place: StoredPlace, pack: Packer): Promise<void> => {
    const file = `${label}.${parts.length + 1}.${place.name.replace(/[^\w.]+/g, "-").slice(0, 100)}.tar`;
    const store = (): Promise<StoredPart> => storePart(job, label, place, file, pack);
    parts.push(await backupSession.task(`send ${place.name}`, () => job.restic.whenUnlocked(STORE_PATIENCE_MS, store)));
  };
  const sendInUse = async (kind: Kind, group: StoredPlace[]): Promise<void> => {
    const { env, signal } = job.operation.session;
    await backupSession.run(programPhase());
    const steps = await withRemoteCopy(
      (wire, stop) => backupSession.stream(snapshotPhase(job.stamp, group), wire, stop),
      new Spool(env, label),
      async (copy) => {
        await backupSession.task(`copy the ${kind}'s data aside`, () => copy.made());
        for (const [index, place] of group.entries()) await send(place, packCopy(copy, index));
      },
      signal,
    );
    job.holds.push({ server: label, service: kind, milliseconds: Number(factsOf(steps).heldMs) });
  };

  for (const kind of KINDS) {
    const group = places.filter((place) => place.kind === kind);
    if (group.length > 0 && projectOf(kind)) await backupSession.holding(() => sendInUse(kind, group), "clear up");
    else for (const place of group) await send(place, packAtRest(backupSession, place));
  }
  return { ...stored, parts };
}

/** The backup is made by now, so a failure here is only a warning. */
async function thin({ restic, heading, operation }: Job): Promise<BackupSummary[]> {
  if (heading.tenantId === undefined) return [];
  return thinBackups(restic, heading.tenantId, new Date(heading.time)).catch((error: unknown) => {
    const cause = operation.masked(causeOf(operation.session, error));
    operation.session.warn(
      `Old backups were not thinned. The next backup tries again, unless it has --keep-all. ${cause}`,
    );
    return [];
  });
}

async function backUp(job: Job, secrets: SecretValues, request: Request): Promise<BackupResult> {
  const { partial, keepAll, before, requestId } = request;
  const { restic, heading } = job;
  const { session, state } = job.operation;
  const servers: StoredServer[] = [];
  let summary: BackupSummary;
  try {
    const sources = await findSources(job);
    if (!partial) refuseGaps(sources);
    for (const source of sources) servers.push(await backUpServer(job, source));
    const manifest = {
      ...heading,
      secrets,
      peers: addedPeers(state),
      retiredVpnKeys: state.dynamic("Peers")?.retired,
      servers,
    };
    const marks = { isPartial: sources.some(({ gaps }) => gaps.length > 0), before, requestId };
    summary = await restic.whenUnlocked(STORE_PATIENCE_MS, () => storeManifest(restic, manifest, marks));
  } catch (error) {
    throw new Error(`No backup was made. ${causeOf(session, error)}`);
  }
  return {
    ...summary,
    repository: restic.location.address,
    parts: servers.flatMap(({ label, parts }) => parts.map(({ name, bytes }) => ({ server: label, name, bytes }))),
    leftOut: servers.flatMap(({ label, leftOut }) => leftOut.map((each) => ({ server: label, ...each }))),
    holds: job.holds,
    dropped: keepAll ? [] : await thin(job),
    warnings: session.warnings,
  };
}

/**
 * Copies a tenant's data and secrets into a restic repository. The app is frozen for a moment, during which
 * requests wait. The tenant's old backups are then thinned.
 * @throws InputError if the tenant, the repository or its password is refused, BusyError if another run has the
 * tenant, and Error if data cannot be found or the copy fails. None of these leaves anything that counts as a backup.
 */
export function backupTenant(slug: string, options: BackupOptions = {}): Promise<BackupResult> {
  return withTenantLock(slug, "backup", options, (session) => backupUnderLock(session, slug, options));
}

export async function backupUnderLock(session: Session, slug: string, options: Request): Promise<BackupResult> {
  const restic = resticFor(options);
  const repository = restic.location.address;
  const operation = await Operation.open("backup", session, slug);
  const transfer = transferOf(operation, restic);
  // The data goes with the spec that it was served under, not with an edit that failed.
  const spec = operation.state.healthySpec ?? operation.spec;
  const { secrets } = operation.state.keyringFor(spec) ?? operation.keyring;
  const wasUsed = async (): Promise<boolean> =>
    (await historyOf(operation.log, session.env, session.database)).repositories.includes(repository);
  await ensureRepository(restic, wasUsed, session.warn);

  // restic keeps whole seconds of a time that it is given.
  const time = new Date(new Date().setMilliseconds(0)).toISOString();
  const heading = { set: transfer.stamp, slug, tenantId: operation.state.tenantId, domain: domainOf(spec), time };
  return operation.recorded(
    { repository, set: heading.set, before: options.before },
    () => backUp({ ...transfer, heading, holds: [] }, secrets, options),
    ({ id, bytes, leftOut, holds, dropped }) => ({
      status: "ok",
      snapshot: id,
      bytes,
      left_out: leftOut,
      holds,
      dropped: dropped.map((each) => each.id),
    }),
  );
}
