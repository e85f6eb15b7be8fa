import type { CloudflareApi, RecordReply } from "../../clouds/dns/cloudflare";
import { isParked, parkedFor } from "../../clouds/dns/parking";
import { messageOf } from "../../core/errors";

/** Keeps a tenant's records off the address of a server that this run replaces. See clouds/dns/parking.ts. */
export class RecordParking {
  /** By record id. */
  private readonly parking = new Map<string, Promise<void>>();
  private readonly claimed = new Set<string>();

  constructor(
    private readonly api: CloudflareApi | undefined,
    private readonly zoneId: string,
    private readonly records: readonly RecordReply[],
  ) {}

  async park(addresses: readonly string[]): Promise<void> {
    const { api } = this;
    if (!api) return;
    const pointing = this.records.filter(({ id, content }) => addresses.includes(content) && !this.claimed.has(id));
    for (const { id, name, content } of pointing) {
      const parked = this.parking.get(id) ?? api.point(this.zoneId, id, parkedFor(content));
      this.parking.set(id, parked);
      await parked.catch((error: unknown) => {
        throw new Error(`${name} could not be taken off the address ${content}. ${messageOf(error)}`);
      });
    }
  }

  /** Called before the engine gives a record its address. The record is not parked after that. */
  async claim({ id }: RecordReply): Promise<void> {
    this.claimed.add(id);
    await this.parking.get(id)?.catch(() => undefined);
  }

  /** The stack knows nothing of parking, so the engine leaves a record parked if its server has the same address again. */
  async restore({ id, content }: RecordReply, address: string): Promise<void> {
    if (this.parking.has(id) || isParked(content)) await this.api?.point(this.zoneId, id, address);
  }
}
