/*
 * The engine deletes records last, and one by one. Until then a record would hide its name from the wildcard, and a name
 * with only its AAAA record left would have no IPv4 address, which resolvers remember for half an hour. So records that
 * are given up are first renamed, in one transaction. The engine then deletes them by their ids.
 */
import type { CloudflareApi, RecordReply } from "../../clouds/dns/cloudflare";
import type { DnsRecord } from "../../spec/dns-record";

export class RecordRetirement {
  constructor(
    private readonly api: CloudflareApi | undefined,
    private readonly zoneId: string,
    private readonly domain: string,
    private readonly records: readonly RecordReply[],
  ) {}

  private retiredName(id: string): string {
    return `retired-${id}.${this.domain}`;
  }

  async retire(records: readonly RecordReply[]): Promise<void> {
    const patches = records.map(({ id }) => ({ id, name: this.retiredName(id) }));
    if (patches.length > 0) await this.api?.patchAll(this.zoneId, patches);
  }

  /** After a run that failed, the stack still has a retired record under its old name, so the engine would not change it back. */
  async restore(id: string, { name, content }: DnsRecord): Promise<void> {
    const isRetired = this.records.some((record) => record.name === this.retiredName(id));
    if (isRetired) await this.api?.patchAll(this.zoneId, [{ id, name, content }]);
  }
}
