import type { Answer, CaaData, Question } from "dns-packet";
import { isWithin } from "../../clouds/dns/name-servers";
import type { NameService, PublishedRecord } from "../clouds/world";
import { ACME_HOST, AUTHORITATIVE, FALLBACK_ACME_HOST, HUB, NAME_SERVER } from "../network/addresses";

export const MISS_SECONDS = 1800;
const PUBLISH_DELAY_MS = 1000;
const MAX_ALIASES = 8;

export interface Reply {
  code: "NOERROR" | "NXDOMAIN" | "REFUSED" | "SERVFAIL";
  answers: Answer[];
  authorities: Answer[];
}

const OWN_RECORDS: PublishedRecord[] = [
  { name: NAME_SERVER, type: "A", content: AUTHORITATIVE, ttl: 300 },
  { name: ACME_HOST, type: "A", content: HUB, ttl: 300 },
  { name: FALLBACK_ACME_HOST, type: "A", content: HUB, ttl: 300 },
];

export function canonical(name: string): string {
  return name.toLowerCase().replace(/\.$/, "");
}

/** The names of the servers that a reply refers to. */
export function referredTo({ authorities }: Reply): string[] {
  return authorities.flatMap((record) => (record.type === "NS" ? record.data : []));
}

/** The data of the authoritative server: every zone that has been published, and an empty one for any other `X.test`. */
export class Zones implements NameService {
  readonly nameServers = [NAME_SERVER];
  private readonly fromCloud = new Map<string, PublishedRecord[]>();
  private readonly byHand = new Map<string, PublishedRecord[]>();

  publish(zone: string, records: PublishedRecord[]): void {
    void publishLate(this.fromCloud, zone, records);
  }

  /** Resolves once the records are served. */
  publishByHand(zone: string, records: PublishedRecord[]): Promise<void> {
    return publishLate(this.byHand, zone, records);
  }

  answer(question: Question, aliases = 0): Reply {
    const name = canonical(question.name);
    const zone = this.zoneOf(name);
    if (!zone) return { code: "REFUSED", answers: [], authorities: [] };

    const referral = this.delegationOf(name, zone);
    if (referral.length > 0) {
      // Below the apex even the question for the NS records gets a referral: they belong to the child.
      const isAsked = question.type === "NS" && name === zone;
      return { code: "NOERROR", answers: isAsked ? referral : [], authorities: isAsked ? [] : referral };
    }

    const soa = startOfAuthority(zone);
    const published = this.recordsAt(name, zone);
    const records = (published ?? []).flatMap((record) => toAnswer(question.name, record));
    if (name === zone) records.push(soa, { name: zone, type: "NS", ttl: 300, data: NAME_SERVER });

    const answers = records.filter(({ type }) => type === question.type);
    if (answers.length > 0) return { code: "NOERROR", answers, authorities: [] };
    const alias = records.find(({ type }) => type === "CNAME");
    if (alias?.type === "CNAME") {
      const rest = aliases < MAX_ALIASES ? this.answer({ ...question, name: alias.data }, aliases + 1).answers : [];
      return { code: "NOERROR", answers: [alias, ...rest], authorities: [] };
    }
    return { code: published ? "NOERROR" : "NXDOMAIN", answers: [], authorities: [soa] };
  }

  /** The NS records that hand a name to other servers. Those kept by hand at a zone's apex stand for its registrar's. */
  private delegationOf(name: string, zone: string): Answer[] {
    const belowApex = (this.fromCloud.get(zone) ?? []).filter((record) => record.name !== zone);
    return [...belowApex, ...(this.byHand.get(zone) ?? [])]
      .filter((record) => record.type === "NS" && isWithin(name, record.name))
      .flatMap((record) => toAnswer(record.name, record));
  }

  private zoneOf(name: string): string | undefined {
    const published = [...this.fromCloud.keys(), ...this.byHand.keys()].filter((zone) => isWithin(name, zone));
    return published.sort((a, b) => b.length - a.length)[0] ?? /[^.]+\.test$/.exec(name)?.[0];
  }

  /** `undefined` if there is no such name. A wildcard counts only directly below the closest name that exists. */
  private recordsAt(name: string, zone: string): PublishedRecord[] | undefined {
    const all = [OWN_RECORDS, ...this.fromCloud.values(), ...this.byHand.values()].flat();
    const exists = (candidate: string): boolean =>
      candidate === zone || all.some((record) => isWithin(record.name, candidate));
    let closest = name;
    while (!exists(closest)) closest = closest.slice(closest.indexOf(".") + 1);
    const owner = closest === name ? name : `*.${closest}`;
    return exists(owner) ? all.filter((record) => record.name === owner) : undefined;
  }
}

function publishLate(zones: Map<string, PublishedRecord[]>, zone: string, records: PublishedRecord[]): Promise<void> {
  const copy = records.map((record) => ({ ...record, name: canonical(record.name) }));
  return new Promise((resolve) => {
    setTimeout(() => {
      zones.set(canonical(zone), copy);
      resolve();
    }, PUBLISH_DELAY_MS);
  });
}

function startOfAuthority(zone: string): Answer {
  const data = { mname: NAME_SERVER, rname: `hostmaster.${zone}`, serial: 1, minimum: MISS_SECONDS };
  return { name: zone, type: "SOA", ttl: MISS_SECONDS, data };
}

export function toAnswer(name: string, { type, content, ttl }: PublishedRecord): Answer[] {
  if (type === "A" || type === "AAAA" || type === "CNAME" || type === "NS") return [{ name, type, ttl, data: content }];
  const [, flags, tag, value] = /^(\d+) (\w+) "(.*)"$/.exec(content) ?? [];
  if (type === "CAA" && tag) return [{ name, type, ttl, data: { flags: Number(flags), tag, value } as CaaData }];
  if (type !== "TXT") return [];
  const text = content.replace(/^"(.*)"$/s, "$1");
  return [{ name, type, ttl, data: text.match(/.{1,255}/gs) ?? [""] }];
}
