import { randomBytes } from "node:crypto";
import { z } from "zod";
import type { NameService } from "../world";
import { refusal } from "./conventions";
import { PROXIABLE_TYPES, parseRecord, type RecordData } from "./records";

const MAX_RECORDS = { free: 200, pro: 3500 };
const AUTOMATIC_TTL_SECONDS = 300;
/** Served for a proxied record. The lab has no proxy, so nothing answers there. */
const PROXY_ADDRESSES: Record<string, string> = { A: "203.0.113.200", AAAA: "2001:db8:200::1" };

export const zoneSetup = z.strictObject({
  status: z.enum(["initializing", "pending", "active", "moved"]),
  type: z.enum(["full", "partial", "secondary"]),
  plan: z.enum(["free", "pro"]),
  /** In the place of the plan's, as Cloudflare's support can set one. */
  recordQuota: z.int().min(0).optional(),
});
export type ZoneSetup = z.infer<typeof zoneSetup>;

export interface DnsRecord extends RecordData {
  id: string;
  proxiable: boolean;
  meta: object;
  comment_modified_on?: string;
  tags_modified_on?: string;
  created_on: string;
  modified_on: string;
}

/** One zone's records, which the name service is told of at every change while the zone is active. */
export class Zone {
  readonly #records = new Map<string, DnsRecord>();

  constructor(
    readonly id: string,
    readonly name: string,
    private readonly names: NameService,
    public setup: ZoneSetup,
  ) {
    this.#publish();
  }

  /** A zone that stops being active takes its records out of DNS. */
  change(changes: Partial<ZoneSetup>): void {
    if (this.setup.status === "active") this.names.publish(this.name, []);
    this.setup = { ...this.setup, ...changes };
    this.#publish();
  }

  get records(): DnsRecord[] {
    return [...this.#records.values()];
  }

  get quota(): number {
    return this.setup.recordQuota ?? MAX_RECORDS[this.setup.plan];
  }

  record(id: string): DnsRecord {
    const record = this.#records.get(id);
    if (!record) throw refusal(404, 81044, "Record does not exist.");
    return record;
  }

  /** Adds a record, or overwrites the one with this id. */
  save(body: unknown, id?: string): DnsRecord {
    const record = this.#store(body, id);
    this.#publish();
    return record;
  }

  /** Changes all of these records, or none. */
  patchAll(patches: readonly { id: string }[]): DnsRecord[] {
    const before = this.records;
    try {
      return patches.map((patch) => this.#store({ ...this.record(patch.id), ...patch }, patch.id));
    } catch (error) {
      for (const record of before) this.#records.set(record.id, record);
      throw error;
    } finally {
      this.#publish();
    }
  }

  #store(body: unknown, id?: string): DnsRecord {
    const old = id === undefined ? undefined : this.record(id);
    const wanted = parseRecord(body, this.name, this.setup.plan);
    const others = this.records.filter((record) => record !== old);
    for (const other of others) refuseClash(wanted, other, this.name);
    if (!old && others.length >= this.quota) throw refusal(400, 81045, "Record quota exceeded.");
    const now = new Date().toISOString();
    const record = {
      id: id ?? randomBytes(16).toString("hex"),
      ...wanted,
      proxiable: PROXIABLE_TYPES.includes(wanted.type),
      meta: {},
      ...(wanted.comment && { comment_modified_on: wanted.comment === old?.comment ? old.comment_modified_on : now }),
      ...(wanted.tags.length > 0 && {
        tags_modified_on: `${wanted.tags}` === `${old?.tags}` ? old?.tags_modified_on : now,
      }),
      created_on: old?.created_on ?? now,
      modified_on: now,
    };
    this.#records.set(record.id, record);
    return record;
  }

  remove(id: string): void {
    this.#records.delete(this.record(id).id);
    this.#publish();
  }

  #publish(): void {
    if (this.setup.status !== "active") return;
    this.names.publish(
      this.name,
      this.records.map(({ name, type, content, ttl, proxied }) => ({
        name,
        type,
        content: (proxied && PROXY_ADDRESSES[type]) || (type === "TXT" ? content.replace(/^"(.*)"$/, "$1") : content),
        ttl: ttl === 1 ? AUTOMATIC_TTL_SECONDS : ttl,
      })),
    );
  }
}

/** A second address under one name is no clash: traffic is split between the two. */
function refuseClash(wanted: RecordData, other: RecordData, apex: string): void {
  if (wanted.name !== other.name) return;
  if (wanted.type === other.type && wanted.content === other.content) {
    throw refusal(400, 81058, "An identical record already exists.");
  }
  const types = [wanted.type, other.type];
  if (wanted.name !== apex && types.includes("NS") && types.some((type) => PROXIABLE_TYPES.includes(type))) {
    throw refusal(400, 81056, "NS records with that host already exist.");
  }
  if (types.includes("CNAME") && types.every((type) => PROXIABLE_TYPES.includes(type))) {
    throw refusal(400, 81053, "An A, AAAA, or CNAME record with that host already exists.");
  }
}
