/** Finds which of a backup's secrets and VPN peers have been revoked since, so that a restore leaves them out. */
import { openAnchoredLog } from "../../audit/anchored-log";
import { AuditError } from "../../audit/errors";
import { GENERATED, type GeneratedSecret } from "../../components/resource-names";
import { InputError } from "../../core/errors";
import { type SecretValues, isGiven } from "../../host/keyring";
import type { VpnPeer } from "../../spec/types";
import { AccessHistory } from "../../state/access-history";
import type { Operation } from "../shared/audited-operation";
import type { TenantState } from "../stack/state";
import { peersOf } from "../stack/vpn-peers";
import type { Manifest } from "./manifest";
import type { Restic } from "./restic";
import { type OpenedBackup, laterBackups, readManifest } from "./snapshots";

export const SECRETS = Object.keys(GENERATED) as GeneratedSecret[];

export interface Revocations {
  /** Whether this is the very tenant that was backed up. Its own secrets and peers are then the right ones. */
  isSameTenant: boolean;
  secrets: GeneratedSecret[];
  peers: VpnPeer[];
  /** The public halves of every VPN key that is known to have been rotated. */
  vpnKeys: string[];
}

/** The secrets and VPN peers that a tenant had at one time. */
interface Access {
  tenantId?: string;
  secrets: SecretValues;
  peers?: readonly VpnPeer[];
  retiredVpnKeys?: readonly string[];
}

/** No spec can give these two, so only the tenant itself or one that was restored from it has the same. */
function sharesGenerated(one: Access, other: Access): boolean {
  return (["appSecretKey", "adminPassword"] as const).some((key) => one.secrets[key] === other.secrets[key]);
}

function descendsFrom(later: Access, backup: Manifest): boolean {
  return (backup.tenantId !== undefined && later.tenantId === backup.tenantId) || sharesGenerated(later, backup);
}

function accessOf(state: TenantState | undefined): Access | undefined {
  if (!state?.spec || !state.keyring) return undefined;
  const { secrets, retiredVpnKeys } = state.keyring;
  return { tenantId: state.tenantId, secrets, retiredVpnKeys, peers: peersOf(state.spec, state) };
}

/** What the backup has and `later` does not. */
function goneFrom(later: Access, { secrets, peers = [] }: Manifest): Pick<Revocations, "secrets" | "peers"> {
  return {
    secrets: SECRETS.filter((key) => later.secrets[key] !== secrets[key]),
    peers: peers.filter(({ publicKey }) => !later.peers?.some((peer) => peer.publicKey === publicKey)),
  };
}

function isSameTenant({ state, spec, keyring }: Operation, manifest: Manifest, history: AccessHistory): boolean {
  const sharesSecret = SECRETS.some((key) => !isGiven(spec, key) && keyring.secrets[key] === manifest.secrets[key]);
  // Where the backup names no tenant or the log has a gap, a secret in common is all that there is to go by.
  if (sharesSecret && (manifest.tenantId === undefined || history.hasGap)) return true;
  return manifest.tenantId !== undefined && manifest.tenantId === state.tenantId && !history.hasAdopted;
}

/** The newest backup of the same tenant, if there is a later one. It shows what was revoked where the log is lost. */
async function newestDescendant(restic: Restic, { summary, manifest }: OpenedBackup): Promise<Access | undefined> {
  for (const each of await laterBackups(restic, summary)) {
    const later = await readManifest(restic, each.id).catch((error: unknown) => {
      if (error instanceof InputError) return undefined;
      throw error;
    });
    if (later && descendsFrom(later, manifest)) return later;
  }
  return undefined;
}

/** The stack and the log of the tenant that a clone's backup was taken of, as far as they are here. */
async function originalOf(
  { session }: Operation,
  manifest: Manifest,
): Promise<{ access?: Access; history?: AccessHistory }> {
  const { slug } = manifest;
  const state = await session.stacks.state(slug);
  const env = { ...session.env, HIVEFORGE_AUDIT_LOG: undefined };
  const history = await openAnchoredLog(slug, state?.anchor, env, { database: session.database }).then(
    (log) => AccessHistory.of(log, manifest, Object.values(GENERATED)),
    (error: unknown) => (error instanceof AuditError ? undefined : Promise.reject(error)),
  );
  return { access: accessOf(state), history };
}

export async function findRevocations(
  operation: Operation,
  restic: Restic,
  backup: OpenedBackup,
): Promise<Revocations> {
  const { manifest } = backup;
  const { spec, state, keyring, session } = operation;
  const isClone = manifest.slug !== spec.slug;
  const own = await AccessHistory.of(operation.log, isClone ? undefined : manifest, Object.values(GENERATED));
  const vpnKeys = (...others: ({ retiredVpnKeys?: Iterable<string> } | undefined)[]): string[] => [
    ...new Set([keyring, own, manifest, ...others].flatMap((each) => [...(each?.retiredVpnKeys ?? [])])),
  ];
  if (isSameTenant(operation, manifest, own)) {
    const gone = goneFrom({ secrets: keyring.secrets, peers: peersOf(spec, state) }, manifest);
    return { isSameTenant: true, ...gone, vpnKeys: vpnKeys() };
  }

  const original = isClone ? await originalOf(operation, manifest) : { history: own };
  const live = original.access && descendsFrom(original.access, manifest) ? original.access : undefined;
  const later = live ?? (await newestDescendant(restic, backup));
  const gone = later ? goneFrom(later, manifest) : { secrets: [], peers: [] };
  if (!live && !original.history?.hasBackup) {
    session.warn(
      `The audit log of ${manifest.slug} that goes back to this backup is not here, so only later backups show what was ` +
        "revoked since. If you rotated a secret or removed a VPN peer after the newest of them, do so again.",
    );
  }
  const histories = [own, original.history ?? own];
  return {
    isSameTenant: false,
    vpnKeys: vpnKeys(original.access, original.history, later),
    secrets: SECRETS.filter(
      (key) => gone.secrets.includes(key) || histories.some(({ rotated }) => rotated.has(GENERATED[key])),
    ),
    peers: (manifest.peers ?? []).filter(
      (peer) => gone.peers.includes(peer) || histories.some(({ removed }) => removed.has(peer.publicKey)),
    ),
  };
}
