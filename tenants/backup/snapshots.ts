/** How backups lie in a repository: one snapshot for each archive, and a last one for the manifest. */
import { text } from "node:stream/consumers";
import { InputError } from "../../core/errors";
import { MANIFEST_FILE, type Manifest, formatManifest, parseManifest } from "./manifest";
import { repositoryExists } from "./repository";
import { locateRepository } from "./repository-settings";
import { type Entry, Restic, type Snapshot } from "./restic";
import type { BackupSummary, ListedBackup, Occasion, RepositoryOptions, RestoreOptions } from "./types";

export type Heading = Pick<Manifest, "set" | "slug" | "tenantId" | "domain" | "time">;

export interface OpenedBackup {
  summary: BackupSummary;
  manifest: Manifest;
  /** The snapshot that holds each archive, by its file name. */
  snapshots: Map<string, string>;
}

/** What a manifest's snapshot says of its backup in tags, so that a listing need not read the manifest. */
export interface Marks {
  isPartial?: boolean;
  before?: Occasion;
  requestId?: string;
}

export const OURS = "hiveforge";
export const MANIFEST = "manifest";
export const PARTIAL = "partial";
/** The start of a tag for each service of a former role whose data a backup has. */
export const FORMER = "former=";

export function resticFor({ repository, env = process.env, signal }: RepositoryOptions): Restic {
  return new Restic(locateRepository(repository, env), env, signal);
}

/** All of a backup's snapshots have one host and one time, so that `restic forget` can keep or drop them together. */
export function entryOf({ set, slug, tenantId, domain, time }: Heading, file: string): Entry {
  const owner = tenantId === undefined ? [] : [`id=${tenantId}`];
  return { file, host: domain, time: new Date(time), tags: [OURS, `tenant=${slug}`, `set=${set}`, ...owner] };
}

/** Completes a backup whose archives are all stored. */
export async function storeManifest(
  restic: Restic,
  manifest: Omit<Manifest, "version">,
  { isPartial, before, requestId }: Marks = {},
): Promise<BackupSummary> {
  const { slug, domain, time, tenantId } = manifest;
  const parts = manifest.servers.flatMap((server) => server.parts);
  const bytes = parts.reduce((sum, part) => sum + part.bytes, 0);
  const former = manifest.servers.flatMap(({ label, parts }) =>
    parts.flatMap(({ kind, isFormer }) => (isFormer ? [`${FORMER}${label}.${kind}`] : [])),
  );
  const entry = entryOf(manifest, MANIFEST_FILE);
  entry.tags.push(
    MANIFEST,
    `domain=${domain}`,
    `bytes=${bytes}`,
    `parts=${parts.length}`,
    ...new Set(former),
    ...(isPartial ? [PARTIAL] : []),
    ...(before ? [`before=${before}`] : []),
    ...(requestId ? [`request=${requestId}`] : []),
  );
  const id = await restic.store(entry, async (input) => void input.write(formatManifest(manifest)));
  return { id, slug, domain, time, bytes, tenantId, before };
}

export function tagOf({ tags = [] }: Snapshot, name: string): string {
  return tags.find((each) => each.startsWith(`${name}=`))?.slice(name.length + 1) ?? "";
}

export function hasTag({ tags = [] }: Snapshot, tag: string): boolean {
  return tags.includes(tag);
}

/** On Windows restic records a drive before the name. */
const fileOf = ({ paths: [path = ""] }: Snapshot): string => path.replace(/^.*[\\/]/, "");

export function summaryOf(snapshot: Snapshot): BackupSummary {
  const { id, time } = snapshot;
  return {
    id: id.slice(0, 8),
    slug: tagOf(snapshot, "tenant"),
    domain: tagOf(snapshot, "domain"),
    time: new Date(time).toISOString(),
    bytes: Number(tagOf(snapshot, "bytes")),
    tenantId: tagOf(snapshot, "id") || undefined,
    before: (["teardown", "restore"] as const).find((occasion) => hasTag(snapshot, `before=${occasion}`)),
  };
}

const newestFirst = (a: BackupSummary, b: BackupSummary): number => b.time.localeCompare(a.time);

/** Every tenant's, the newest first. */
export async function allBackups(restic: Restic, ...tags: string[]): Promise<BackupSummary[]> {
  if (!(await repositoryExists(restic))) return [];
  return (await restic.snapshots(OURS, MANIFEST, ...tags)).map(summaryOf).sort(newestFirst);
}

/** A tenant's finished backups, the newest first. The tenant itself need not exist any more. */
export async function listBackups(slug: string, options: RepositoryOptions = {}): Promise<ListedBackup[]> {
  const restic = resticFor(options);
  if (!(await repositoryExists(restic))) return [];
  const own = (await restic.snapshots(OURS)).filter((each) => tagOf(each, "tenant") === slug);
  const listed = (manifest: Snapshot): ListedBackup => {
    const archives = own.filter((each) => !hasTag(each, MANIFEST) && tagOf(each, "set") === tagOf(manifest, "set"));
    // An archive's name begins with its server's label.
    const servers = [...new Set(archives.map((each) => fileOf(each).replace(/\..*/, "")))].sort();
    return { ...summaryOf(manifest), servers, partial: hasTag(manifest, PARTIAL) };
  };
  return own.flatMap((each) => (hasTag(each, MANIFEST) ? listed(each) : [])).sort(newestFirst);
}

/** The backup that a restore of this tenant means. Another tenant's has to be asked for by its slug. */
export async function chooseBackup(
  restic: Restic,
  tenant: { slug: string; domain: string },
  { snapshot, from }: Pick<RestoreOptions, "snapshot" | "from">,
): Promise<BackupSummary> {
  const slug = from ?? tenant.slug;
  const isWanted = (backup: BackupSummary): boolean =>
    backup.slug === slug && (from !== undefined || backup.domain === tenant.domain);
  // One that was made before a restore holds the very data that somebody wanted to be rid of.
  const candidates = (await allBackups(restic)).filter((backup) =>
    snapshot === undefined ? backup.slug === slug && backup.before !== "restore" : snapshot.slice(0, 8) === backup.id,
  );
  const chosen = candidates.find(isWanted);
  if (chosen) return chosen;
  const [other] = candidates;
  if (other) {
    const message = `Backup ${other.id} is of ${other.domain}, not of ${from ?? tenant.domain}. If you do want it in ${tenant.slug}, pass --from ${other.slug}.`;
    throw InputError.at("--from", message);
  }
  throw noSuchBackup(restic, slug, snapshot);
}

export function noSuchBackup({ location: { address, setting } }: Restic, slug: string, snapshot?: string): InputError {
  return snapshot === undefined
    ? InputError.at(setting, `${address} holds no backup of ${slug}. Name the repository that does.`)
    : InputError.at(
        "--snapshot",
        `${address} holds no backup of that id. \`hiveforge backup ${slug} --list\` has them.`,
      );
}

/** The same tenant's backups after this one, the newest first. */
export async function laterBackups(restic: Restic, { slug, time }: BackupSummary): Promise<BackupSummary[]> {
  return (await allBackups(restic)).filter((backup) => backup.slug === slug && backup.time > time);
}

export async function readManifest(restic: Restic, id: string): Promise<Manifest> {
  let json = "";
  await restic.fetch(id, MANIFEST_FILE, async (output) => (json = await text(output)));
  return parseManifest(json, id);
}

/** The snapshot that holds each of a backup's archives, by its file name. */
export async function archivesOf(restic: Restic, { set }: Manifest): Promise<Map<string, string>> {
  return new Map((await restic.snapshots(OURS, `set=${set}`)).map((each) => [fileOf(each), each.id]));
}

/** Reads a backup's manifest, and refuses one that has lost an archive. */
export async function openBackup(restic: Restic, summary: BackupSummary): Promise<OpenedBackup> {
  const manifest = await readManifest(restic, summary.id);
  const snapshots = await archivesOf(restic, manifest);
  const lost = manifest.servers.flatMap(({ parts }) => parts).filter(({ file }) => !snapshots.has(file));
  if (lost.length === 0) return { summary, manifest, snapshots };
  const names = lost.map(({ name }) => name).join(", ");
  throw InputError.at(
    "--snapshot",
    `The repository has lost a part of backup ${summary.id}: ${names}. Choose another.`,
  );
}
