/** What a DNS record may hold, and how a listing selects records. */
import { isIPv4, isIPv6 } from "node:net";
import { z } from "zod";
import { refusal } from "./conventions";

const shape = z.object({
  type: z.enum(["A", "AAAA", "CNAME", "TXT", "CAA", "MX", "NS"]),
  name: z.string().min(1),
  content: z.string().min(1),
  ttl: z.int().default(1),
  proxied: z.boolean().default(false),
  comment: z.string().nullable().default(null),
  tags: z.array(z.string()).default([]),
  settings: z.object({ ipv4_only: z.boolean().optional(), ipv6_only: z.boolean().optional() }).default({}),
});

/** The API takes a CAA record in parts, and shows it as `content`. */
const caaParts = z.object({
  type: z.literal("CAA"),
  data: z.object({ flags: z.int().min(0).max(255), tag: z.string(), value: z.string() }),
});

export const PROXIABLE_TYPES = ["A", "AAAA", "CNAME"];

/** What a zone's plan allows each record. */
const QUOTAS = { free: { tags: 0, comment: 100 }, pro: { tags: 20, comment: 500 } };
export type Plan = keyof typeof QUOTAS;

export type RecordData = z.infer<typeof shape>;

const NAME = /^(?=.{1,253}$)(\*\.)?([\w-]{1,63}\.)+test$/;

const RULES: [code: number, message: string, holds: (record: RecordData) => boolean][] = [
  [9000, "DNS name is invalid.", ({ name }) => NAME.test(name)],
  [9005, "Content for A record must be a valid IPv4 address.", ({ type, content }) => type !== "A" || isIPv4(content)],
  [
    9006,
    "Content for AAAA record must be a valid IPv6 address.",
    ({ type, content }) => type !== "AAAA" || isIPv6(content),
  ],
  [
    9021,
    "TTL must be between 60 and 86400 seconds, or 1 for Automatic.",
    ({ ttl }) => ttl === 1 || (ttl >= 60 && ttl <= 86_400),
  ],
  [9004, "This record type cannot be proxied.", ({ type, proxied }) => !proxied || PROXIABLE_TYPES.includes(type)],
  [9314, "DNS record comment must not contain line breaks.", ({ comment }) => !/[\r\n]/.test(comment ?? "")],
];

export function parseRecord(body: unknown, zone: string, plan: Plan): RecordData {
  const caa = caaParts.safeParse(body).data?.data;
  const parsed = shape.safeParse(
    caa ? { ...(body as object), content: `${caa.flags} ${caa.tag} "${caa.value}"` } : body,
  );
  if (!parsed.success) throw refusal(400, 1004, `DNS Validation Error: ${z.prettifyError(parsed.error)}`);
  const record = { ...parsed.data, name: fullName(parsed.data.name, zone) };
  for (const [code, message, holds] of RULES) if (!holds(record)) throw refusal(400, code, message);
  const quota = QUOTAS[plan];
  if (record.tags.length > quota.tags)
    throw refusal(400, 9300, `DNS record has tags, exceeding the quota of ${quota.tags}.`);
  if ((record.comment ?? "").length > quota.comment) {
    throw refusal(400, 9313, `DNS record comment exceeds the maximum length of ${quota.comment} characters.`);
  }
  return record.proxied ? { ...record, ttl: 1 } : record;
}

/** Any name outside the zone is taken to be relative to it, without complaint. */
function fullName(given: string, zone: string): string {
  const name = given.toLowerCase().replace(/\.$/, "");
  if (name === "@" || name === zone) return zone;
  return name.endsWith(`.${zone}`) ? name : `${name}.${zone}`;
}

const COMPARISONS: Record<string, (value: string, wanted: string) => boolean> = {
  exact: (value, wanted) => value === wanted,
  contains: (value, wanted) => value.includes(wanted),
  startswith: (value, wanted) => value.startsWith(wanted),
  endswith: (value, wanted) => value.endsWith(wanted),
  present: (value) => value !== "",
  absent: (value) => value === "",
};

/** Like the real API it passes over a parameter that it does not know, so a misspelt filter selects everything. */
export function matcher(query: URLSearchParams): (record: RecordData) => boolean {
  const tests = [...query].flatMap(([key, wanted]) => {
    const [name, comparison = "exact"] = key.split(".");
    const field = (["name", "type", "content", "comment"] as const).find((known) => known === name);
    const compare = COMPARISONS[comparison];
    if (!field || !compare) return [];
    return (record: RecordData) => compare((record[field] ?? "").toLowerCase(), wanted.toLowerCase());
  });
  const combine = query.get("match") === "any" && tests.length > 0 ? "some" : "every";
  return (record) => tests[combine]((test) => test(record));
}
