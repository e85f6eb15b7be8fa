import { createHash } from "node:crypto";
import type { Duplex } from "node:stream";
import { packPhase, stillStoppedPhase, stopPhase } from "../../host/backup/phases";
import { KINDS, type Place, projectOf } from "../../host/backup/places";
import type { SecretValues } from "../../host/keyring";
import { domainOf } from "../../spec/hostnames";
import { servicesOf } from "../../spec/roles";
import { factsOf } from "../../ssh/run-phase";
import { historyOf } from "../../state/record";
import { Operation } from "../shared/audited-operation";
import { withTenantLock } from "../shared/session";
import { addedPeers } from "../stack/vpn-peers";
import { type BackupSession, type Transfer, causeOf, transferOf } from "./backup-session";
import { type Source, findSources, refuseGaps } from "./backup-sources";
import type { StoredPart, StoredServer } from "./manifest";
import { ensureRepository } from "./repository";
import { type Heading, entryOf, resticFor, storeManifest } from "./snapshots";
import type { BackupOptions, BackupResult } from "./types";

interface Job extends Transfer {
  heading: Heading;
}

async function storePart(
  { restic, heading }: Job,
  backupSession: BackupSession,
  place: Place,
  file: string,
): Promise<StoredPart> {
  const hash = createHash("sha256");
  const part: StoredPart = { kind: place.kind, name: place.name, file, bytes: 0, sha256: "" };
  const measure = (chunk: Buffer): void => {
    hash.update(chunk);
    part.bytes += chunk.length;
  };
  await restic.store(entryOf(heading, file), async (input, gone) => {
    const wire = (data: Duplex): void => void data.end().on("data", measure).pipe(input, { end: false });
    const { sha256 } = factsOf(await backupSession.stream(packPhase(place), wire, gone));
    part.sha256 = hash.digest("hex");
    if (part.sha256 !== sha256)
      throw new Error(`${backupSession.label}: what arrived of ${place.name} is not what was sent.`);
  });
  return part;
}

async function backUpServer(job: Job, { server, backupSession, places, leftOut }: Source): Promise<StoredServer> {
  const { label, role } = server;
  const hostKey = job.operation.state.sshTarget(label)?.hostKey;
  const stored = { label, hostKey, services: [...servicesOf(role)], leftOut };
  if (!backupSession) return { ...stored, parts: [] };
  const parts: StoredPart[] = [];
  const copy = async (place: Place): Promise<void> => {
    const file = `${label}.${parts.length + 1}.${place.name.replace(/[^\w.]+/g, "-").slice(0, 100)}.tar`;
    parts.push(await backupSession.task(`copy ${place.name}`, () => storePart(job, backupSession, place, file)));
  };

  // A service is stopped only while its own data is copied.
  for (const kind of KINDS) {
    const group = places.filter((place) => place.kind === kind);
    if (group.length === 0 || !projectOf(kind)) {
      for (const place of group) await copy(place);
      continue;
    }
    await backupSession.holding(async () => {
      await backupSession.task(`stop the ${kind}`, () => backupSession.run(stopPhase(job.stamp, group)));
      for (const place of group) await copy(place);
      await backupSession.run(stillStoppedPhase(job.stamp, group));
    });
  }
  return { ...stored, parts };
}

async function backUp(job: Job, secrets: SecretValues, partial: boolean): Promise<BackupResult> {
  const { restic, heading } = job;
  const { session, state } = job.operation;
  const servers: StoredServer[] = [];
  try {
    const sources = await findSources(job);
    if (!partial) refuseGaps(sources);
    for (const source of sources) servers.push(await backUpServer(job, source));
    return {
      ...(await storeManifest(restic, {
        ...heading,
        tenantId: state.tenantId,
        secrets,
        peers: addedPeers(state),
        servers,
      })),
      repository: restic.location.address,
      parts: servers.flatMap(({ label, parts }) => parts.map(({ name, bytes }) => ({ server: label, name, bytes }))),
      leftOut: servers.flatMap(({ label, leftOut }) => leftOut.map((each) => ({ server: label, ...each }))),
      warnings: session.warnings,
    };
  } catch (error) {
    throw new Error(`No backup was made. ${causeOf(session, error)}`);
  }
}

/**
 * Copies a tenant's data and secrets into a restic repository. Containers are stopped while their data is copied.
 * @throws InputError if the tenant, the repository or its password is refused, BusyError if another run has the
 * tenant, and Error if data cannot be found or the copy fails. None of these leaves anything that counts as a backup.
 */
export function backupTenant(slug: string, options: BackupOptions = {}): Promise<BackupResult> {
  return withTenantLock(slug, "backup", options, async (session) => {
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
    const heading = { set: transfer.stamp, slug, domain: domainOf(spec), time };
    return operation.recorded(
      { repository, set: heading.set },
      () => backUp({ ...transfer, heading }, secrets, options.partial ?? false),
      ({ id, bytes, leftOut }) => ({ status: "ok", snapshot: id, bytes, left_out: leftOut }),
    );
  });
}
