/** What an audit log says has become of the secrets and the VPN peers in a backup. */
import type { AuditLog, AuditRecord } from "../../audit/log";
import { EARLIER_LOG, RESTART, REVOCATION } from "../../audit/records";
import { GENERATED } from "../../components/resource-names";
import type { VpnPeer } from "../../spec/types";
import type { Manifest } from "./manifest";

/** A backup's time is taken just before its first record is written, by the same clock. */
const RECORD_DELAY_MS = 120_000;
const ALL = Object.values<string>(GENERATED);

export class AccessHistory {
  /** The secrets that were replaced while they had the backup's values, by their names in `rotate`. */
  readonly rotated = new Set<string>();
  /** The public keys of the peers that were removed and not added again. */
  readonly removed = new Set<string>();
  /** Whether the log has the backup's own record, and so all that followed it. */
  hasBackup = false;
  /** Whether the log begins with a note of one that was lost. */
  hasGap = false;
  /** Whether a restore has since given the tenant secrets from a backup. */
  hasAdopted = false;
  /** The secrets that may have the backup's values at this point of the log. A rebuilt tenant starts with none. */
  private inUse = new Set<string>();

  /** @param backup Only if it was taken of the tenant whose log this is. */
  static async of(log: AuditLog, backup: Pick<Manifest, "set" | "time"> | undefined): Promise<AccessHistory> {
    const history = new AccessHistory();
    for await (const record of log.records()) {
      if (backup && !history.hasBackup && isStartOf(record, backup)) history.beginAtBackup();
      else history.add(record);
    }
    return history;
  }

  private beginAtBackup(): void {
    this.rotated.clear();
    this.removed.clear();
    this.inUse = new Set(ALL);
    [this.hasBackup, this.hasGap, this.hasAdopted] = [true, false, false];
  }

  private add(record: AuditRecord): void {
    const { kind } = record;
    if (kind === RESTART || kind === EARLIER_LOG) this.hasGap = true;
    if (kind === RESTART) this.inUse = new Set(ALL);
    if (kind === "destroy" && record.status === "DESTROYED") this.inUse.clear();
    if (kind === REVOCATION) (record.replaced as string[]).forEach((name) => this.rotate(name));
    // The first of an operation's two records, since the second may never have been written.
    if (kind === "operation" && record.event === "started") this.addOperation(record);
  }

  private addOperation({ operation, ...details }: AuditRecord): void {
    if (operation === "rotate") this.rotate(`${details.rotated}`);
    if (operation === "vpn") {
      const { publicKey } = details.peer as VpnPeer;
      if (details.action === "remove") this.removed.add(publicKey);
      else this.removed.delete(publicKey);
    }
    if (operation === "restore" && !details.registry_only) {
      // A record without the list is of a release that took every secret.
      const adopted = (details.adopted as string[] | undefined) ?? ALL;
      for (const name of adopted) this.inUse.add(name);
      this.hasAdopted ||= adopted.length > 0;
    }
  }

  private rotate(name: string): void {
    if (this.inUse.has(name)) this.rotated.add(name);
  }
}

function isStartOf(record: AuditRecord, { set, time }: Pick<Manifest, "set" | "time">): boolean {
  if (record.operation !== "backup" || record.event !== "started") return false;
  // The first release's records do not name their backup until it has ended.
  const delay = Date.parse(record.ts) - Date.parse(time);
  return record.set === undefined ? delay >= 0 && delay < RECORD_DELAY_MS : record.set === set;
}
