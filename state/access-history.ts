/** What an audit log says has become of the secrets and the VPN peers in a backup. */
import { ORIGIN, follows } from "../audit/chain";
import type { AuditLog } from "../audit/log";
import { type AuditRecord, EARLIER_LOG, type Head, RESTART, REVOCATION } from "../audit/records";
import type { VpnPeer } from "../spec/types";

/** A backup's time is taken just before its first record is written, by the same clock. */
const RECORD_DELAY_MS = 120_000;

/** As a backup's manifest names it. */
interface Backup {
  set: string;
  time: string;
}

export class AccessHistory {
  /** The secrets that were replaced while they had the backup's values, by their names in `rotate`. */
  readonly rotated = new Set<string>();
  /** The public keys of the peers that were removed and not added again. */
  readonly removed = new Set<string>();
  /** The public halves of the VPN keys that were ever rotated. */
  readonly retiredVpnKeys = new Set<string>();
  /** Whether the log has the backup's own record, and so all that followed it. */
  hasBackup = false;
  /** Whether the log begins with a note of one that was lost. */
  hasGap = false;
  /** Whether a restore has since given the tenant secrets from a backup. */
  hasAdopted = false;
  /** The secrets that may have the backup's values at this point of the log. A rebuilt tenant starts with none. */
  private inUse = new Set<string>();

  /** @param all The name of every generated secret. */
  private constructor(private readonly all: readonly string[]) {}

  /** @param backup Only if it was taken of the tenant whose log this is. */
  static async of(log: AuditLog, backup: Backup | undefined, secrets: readonly string[]): Promise<AccessHistory> {
    const history = new AccessHistory(secrets);
    let head: Head = ORIGIN;
    for await (const record of log.signedRecords()) {
      // A record that is missing or was altered may have revoked something.
      if (!follows(record, head)) history.hasBackup = false;
      head = record;
      if (backup && !history.hasBackup && isStartOf(record, backup)) history.beginAtBackup();
      else history.add(record);
    }
    return history;
  }

  private beginAtBackup(): void {
    this.rotated.clear();
    this.removed.clear();
    this.inUse = new Set(this.all);
    [this.hasBackup, this.hasGap, this.hasAdopted] = [true, false, false];
  }

  private add(record: AuditRecord): void {
    const { kind } = record;
    if (kind === RESTART || kind === EARLIER_LOG) this.hasGap = true;
    if (kind === RESTART) this.inUse = new Set(this.all);
    if (kind === "destroy" && record.status === "DESTROYED") this.inUse.clear();
    if (kind === REVOCATION) (record.replaced as string[]).forEach((name) => this.rotate(name));
    // The first of an operation's two records, since the second may never have been written.
    if (kind === "operation" && record.event === "started") this.addOperation(record);
  }

  private addOperation({ operation, ...details }: AuditRecord): void {
    if (operation === "rotate") for (const name of [details.rotated].flat()) this.rotate(`${name}`);
    for (const key of (details.retired_vpn_keys as string[] | undefined) ?? []) this.retiredVpnKeys.add(key);
    if (operation === "vpn") {
      const { publicKey } = details.peer as VpnPeer;
      if (details.action === "remove") this.removed.add(publicKey);
      else this.removed.delete(publicKey);
    }
    if (operation === "restore" && !details.registry_only) {
      // A record without the list is of a release that took every secret.
      const adopted = (details.adopted as string[] | undefined) ?? this.all;
      for (const name of adopted) this.inUse.add(name);
      this.hasAdopted ||= adopted.length > 0;
    }
  }

  private rotate(name: string): void {
    if (this.inUse.has(name)) this.rotated.add(name);
  }
}

function isStartOf(record: AuditRecord, { set, time }: Backup): boolean {
  if (record.operation !== "backup" || record.event !== "started") return false;
  // The first release's records do not name their backup until it has ended.
  const delay = Date.parse(record.ts) - Date.parse(time);
  return record.set === undefined ? delay >= 0 && delay < RECORD_DELAY_MS : record.set === set;
}
