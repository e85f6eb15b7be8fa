import { InputError } from "../../core/errors";
import { isDefaultApp } from "../../host/app/definition";
import type { SwapOptions } from "../../host/backup/phases";
import { type StoredPlace, appFolderOf } from "../../host/backup/places";
import { domainOf, holderOf } from "../../spec/hostnames";
import { runs } from "../../spec/roles";
import type { VpnPeer } from "../../spec/types";
import { loginTo } from "../logins";
import { peersOf } from "../stack/vpn-peers";
import { BackupSession, type Transfer } from "./backup-session";
import type { StoredServer } from "./manifest";
import { type Move, type Target, placeParts, placePeers } from "./restore-placement";
import { type SecretsPlan, planSecrets } from "./restore-secrets";
import { findRevocations } from "./revocations";
import type { OpenedBackup } from "./snapshots";
import type { OmittedPart } from "./types";

/** What one server is to be given. */
export interface Share {
  backupSession: BackupSession;
  moves: Move[];
  places: StoredPlace[];
}

export interface RestorePlan {
  shares: Share[];
  secrets: SecretsPlan;
  swap: SwapOptions;
  peers: VpnPeer[];
  leftOut: OmittedPart[];
}

function registryOf(server: StoredServer): StoredServer {
  return { ...server, parts: server.parts.filter(({ kind }) => kind === "registry"), leftOut: [] };
}

/** Decides where each archive goes, and refuses a restore that would leave the app's data out. It changes nothing. */
export async function planRestore(
  transfer: Transfer,
  backup: OpenedBackup,
  registryOnly: boolean,
): Promise<RestorePlan> {
  const { manifest, summary } = backup;
  const { state, spec, keyring } = transfer.operation;
  const targets: (Target & { backupSession: BackupSession; lacksContainers: boolean })[] = [];
  for (const server of spec.servers) {
    const backupSession = new BackupSession(transfer, spec, server, await loginTo(state, server));
    const { places, unseen } = await backupSession.survey();
    if (runs(server.role, "app")) places.push(appFolderOf(spec, places));
    targets.push({ label: server.label, role: server.role, places, backupSession, lacksContainers: unseen.length > 0 });
  }
  const stored = registryOnly ? manifest.servers.map(registryOf) : manifest.servers;
  const { moves, leftOut } = placeParts(stored, targets, manifest.domain === domainOf(spec));
  if (registryOnly && moves.length === 0) {
    throw InputError.at("--registry-only", `needs a registry both in backup ${summary.id} and in ${spec.slug}.`);
  }

  const appData = stored.flatMap(({ parts }) => parts).filter(({ kind, isFormer }) => kind === "app" && !isFormer);
  const homeless = appData.filter((part) => !moves.some((move) => move.part === part));
  // Without its container, there is no telling whether the app still uses a folder.
  const isInDoubt = homeless.length === appData.length || targets.some(({ lacksContainers }) => lacksContainers);
  if (homeless.length > 0 && isInDoubt) {
    const names = homeless.map(({ name }) => name).join(", ");
    const fix =
      "Bring the tenant up with the app that was backed up, then restore. If that app's image lies in the tenant's own registry, restore with --registry-only first.";
    throw InputError.at(
      "app",
      `${spec.slug} has no place for the app's data in backup ${summary.id}: ${names}. ${fix}`,
    );
  }

  const shares = targets.flatMap(({ label, backupSession }) => {
    const own = moves.filter(({ to }) => to === label);
    return own.length > 0 ? [{ backupSession, moves: own, places: [...new Set(own.map(({ place }) => place))] }] : [];
  });
  if (registryOnly)
    return { shares, secrets: { adopted: {}, withheld: [], warnings: [] }, swap: {}, peers: [], leftOut };

  const revocations = await findRevocations(transfer.operation, transfer.restic, backup);
  const secrets = planSecrets(spec, keyring.secrets, manifest.secrets, revocations);
  const vpnServer = holderOf(spec, "vpn")?.label;
  const vpnHostKey = vpnServer && state.sshTarget(vpnServer)?.hostKey;
  const swap = {
    keepsCertificates: revocations.isSameTenant,
    keepsVpnKey: manifest.servers.some(({ hostKey }) => hostKey !== undefined && hostKey === vpnHostKey),
    retiredVpnKeys: revocations.vpnKeys,
    ctfd: isDefaultApp(spec.app) ? { isAdminRevoked: secrets.withheld.includes("adminPassword") } : undefined,
  };
  const vpn = placePeers(manifest.peers ?? [], peersOf(spec, state), vpnServer, revocations.peers);
  return { shares, secrets, swap, peers: vpn.peers, leftOut: [...leftOut, ...vpn.leftOut] };
}
