/** Reads a backup back from its repository, and compares each archive with the manifest's digest. */
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { retry } from "../../core/retry";
import { progressOf } from "../shared/session";
import type { Manifest, StoredPart } from "./manifest";
import { Restic, ResticError } from "./restic";
import { allBackups, archivesOf, noSuchBackup, readManifest, resticFor } from "./snapshots";
import type { VerifyOptions, VerifyResult } from "./types";

type Findings = Pick<VerifyResult, "parts" | "damaged">;

/** A read fails if another tenant's thinning moves the data meanwhile, which is no damage. */
function readTwice<T>(read: () => Promise<T>): Promise<T> {
  return retry(read, { attempts: 2, delayMs: 1000, retryIf: (error) => error instanceof ResticError });
}

async function digestOf(restic: Restic, snapshot: string, file: string): Promise<string> {
  const hash = createHash("sha256");
  await restic.fetch(snapshot, file, async (archive) => {
    for await (const chunk of archive) hash.update(chunk as Buffer);
  });
  return hash.digest("hex");
}

function unreadable(error: unknown): string {
  if (error instanceof ResticError) return `it cannot be read: ${error.errorText}`;
  if (error instanceof InputError) return error.problems.map(({ message }) => message).join(" ");
  throw error;
}

async function faultOf(restic: Restic, snapshot: string | undefined, part: StoredPart): Promise<string | undefined> {
  if (snapshot === undefined) return "the repository has lost it";
  return readTwice(() => digestOf(restic, snapshot, part.file)).then(
    (digest) => (digest === part.sha256 ? undefined : "it does not have the digest that it was stored with"),
    unreadable,
  );
}

async function readBack(restic: Restic, uncached: Restic, id: string, options: VerifyOptions): Promise<Findings> {
  let manifest: Manifest;
  try {
    manifest = await readTwice(() => readManifest(uncached, id));
  } catch (error) {
    return { parts: [], damaged: [{ server: "", name: "the manifest", reason: unreadable(error) }] };
  }
  const { emit } = progressOf({ ...options, slug: manifest.slug });
  const snapshots = await archivesOf(restic, manifest);
  const found: Findings = { parts: [], damaged: [] };
  for (const { label: server, parts } of manifest.servers) {
    for (const part of parts) {
      const { name, bytes } = part;
      emit({ type: "phase", state: "started", server, phase: `read ${name}` });
      const reason = await faultOf(uncached, snapshots.get(part.file), part);
      emit({ type: "phase", state: reason === undefined ? "ok" : "failed", server, phase: `read ${name}` });
      if (reason === undefined) found.parts.push({ server, name, bytes });
      else found.damaged.push({ server, name, reason });
    }
  }
  return found;
}

/**
 * Reads every archive of a backup, and checks its digest. It asks no server, and the tenant need not exist any more.
 * A damaged backup resolves, with `ok` false.
 * @throws InputError if there is no such backup, or the repository or its password is refused.
 */
export async function verifyBackup(slug: string, options: VerifyOptions = {}): Promise<VerifyResult> {
  const { snapshot, signal } = options;
  const restic = resticFor(options);
  const backup = (await allBackups(restic)).find(
    (each) => each.slug === slug && (snapshot === undefined || snapshot.slice(0, 8) === each.id),
  );
  if (!backup) throw noSuchBackup(restic, slug, snapshot);
  // restic's cache on this machine would stand in for indexes and trees that the repository has lost.
  const cache = mkdtempSync(join(tmpdir(), "hiveforge-"));
  try {
    const uncached = new Restic(restic.location, { ...restic.env, RESTIC_CACHE_DIR: cache }, signal);
    const found = await readBack(restic, uncached, backup.id, options);
    return { backup, repository: restic.location.address, ok: found.damaged.length === 0, ...found };
  } finally {
    rmSync(cache, { recursive: true, force: true });
  }
}
