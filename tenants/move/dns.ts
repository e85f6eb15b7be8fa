/* A cloud gives a deleted server's address to its next customer, so no name may still lead there. */
import { CloudflareApi, type RecordReply } from "../../clouds/dns/cloudflare";
import { among, describeRecords, servedAddresses } from "../../clouds/dns/name-servers";
import { type AddressType, planRecords } from "../../clouds/dns/record-plan";
import { RECORD_TYPE } from "../../components/resource-names";
import { poll } from "../../core/retry";
import { domainRecordsOf, domainsOn } from "../../host/domain-records";
import { delegationOf } from "../../spec/delegation";
import { namesOf } from "../../spec/hostnames";
import { oldLabel } from "../../spec/move";
import { chooseServer } from "../logins";
import { takeInventory } from "../shared/cloud-inventory";
import type { MoveRun } from "./run";

const LEAST_TTL_SECONDS = 60;
/** Cloudflare lists its "Auto", which is the console's default, as a TTL of 1. */
const AUTOMATIC_TTL = { listed: 1, seconds: 300 };
const POLL_MS = 1000;
/** Cloudflare allows a user 1200 requests in five minutes. */
const ZONE_POLL_MS = 5000;

/** A name that may lead to a server that moves. */
interface Name {
  name: string;
  /** The domain whose name servers know it. */
  domain: string;
  label: string;
  /** Who changes its records: hiveforge, the operator under `dns: manual`, or whoever made one outside the spec. */
  keeper: "hiveforge" | "operator" | "other";
  /** The customer was told to make it a CNAME. */
  mayBeAlias?: boolean;
  /** The wildcard that answers it, unless it has a record of its own. */
  coveredBy?: string;
  types: AddressType[];
}

const BOTH: AddressType[] = ["A", "AAAA"];

function namesInSpec({ operation: { spec }, labels }: MoveRun): Name[] {
  const keeper = spec.dns === "manual" ? "operator" : "hiveforge";
  const aliases = domainRecordsOf(spec, []).flatMap(({ records }) => records.map(({ name }) => name));
  return labels.flatMap((label) => {
    const server = chooseServer(spec, label);
    const planned = planRecords(namesOf(spec, server), BOTH, delegationOf(spec));
    const own = planned
      .filter(({ type }) => type === "A")
      .map(({ name, coveredBy }): Name => {
        const types = BOTH.filter((type) => planned.some((each) => each.name === name && each.type === type));
        return { name, domain: spec.baseDomain, label, keeper, coveredBy, types };
      });
    const customers = domainsOn(spec, server);
    return [
      ...own,
      ...customers.map((name): Name => ({
        name,
        domain: name,
        label,
        keeper: "other",
        mayBeAlias: aliases.includes(name),
        types: BOTH,
      })),
    ];
  });
}

/** What the zone holds under the tenant's domain. */
async function listedRecords({ session: { env, signal }, operation: { spec } }: MoveRun): Promise<RecordReply[]> {
  const api = spec.dns === "cloudflare" ? CloudflareApi.from(env, signal) : undefined;
  const zone = await api?.zoneOf(spec.baseDomain);
  return api && zone ? api.recordsUnder(zone.id, spec) : [];
}

/** The records that were added in Cloudflare's console, and still have an old server's address. */
async function namesAddedByHand(run: MoveRun): Promise<Name[]> {
  const [listed, { baseDomain: domain }] = [await listedRecords(run), run.operation.spec];
  return run.labels.flatMap((label) =>
    listed
      .filter(({ content }) => addressesOf(run, oldLabel(label)).includes(content))
      .map(({ name, type }): Name => ({ name, domain, label, keeper: "other", types: [type as AddressType] })),
  );
}

export function addressesOf({ state }: MoveRun, label: string): string[] {
  const instance = state.instance(label);
  return instance ? [instance.ipv4, instance.ipv6] : [];
}

/** For how long a resolver may keep an old address. It can be asked only before the commit, while the records have one. */
export async function longestTtl(run: MoveRun): Promise<number> {
  const { env } = run.session;
  const old = run.labels.flatMap((label) => addressesOf(run, label));
  const served = await Promise.all(namesInSpec(run).map(({ domain, name }) => servedAddresses(domain, name, env)));
  const listed = await listedRecords(run);
  const answers = served.flatMap((each) => each ?? []);
  const inAnswers = among(answers, old).map(({ ttl }) => ttl);
  const inZone = listed
    .filter(({ content }) => old.includes(content))
    .map(({ ttl }) => (ttl === AUTOMATIC_TTL.listed ? AUTOMATIC_TTL.seconds : ttl));
  return Math.max(LEAST_TTL_SECONDS, ...inAnswers, ...inZone);
}

/** Gives each of the new servers' records the address that the stack has for it, and changes nothing else of it. */
export async function pointRecords(run: MoveRun): Promise<void> {
  const { state, session } = run;
  const addresses = run.labels.flatMap((label) => addressesOf(run, label));
  const wanted = state.ofType(RECORD_TYPE).filter(({ inputs }) => addresses.includes(inputs?.content as string));
  if (wanted.length === 0) return;
  const { owned, silent } = await takeInventory(state, session.env, session.signal);
  const silence = silent.find(({ service }) => service === "cloudflare");
  if (silence) throw new Error(`The records could not be changed. ${silence.reason}`);
  for (const { id, inputs } of wanted) {
    const record = owned.find((item) => item.kind === "record" && item.id === id)?.record;
    const address = inputs?.content as string;
    if (record && record.content !== address) await record.point(address);
  }
}

/** Whether its name servers still give an old address, or under `dns: manual` are not known to give any. */
async function isBehind(run: MoveRun, { domain, name, label, keeper }: Name): Promise<boolean> {
  const answers = await servedAddresses(domain, name, run.session.env);
  if (keeper === "operator" && !answers?.length) return true;
  if (!answers) run.session.warn(`No name server of ${domain} can be asked from here, so its records are not checked.`);
  return among(answers ?? [], addressesOf(run, oldLabel(label))).length > 0;
}

function recordsFor(run: MoveRun, names: readonly Name[]): string {
  const needed = names.filter(({ coveredBy }) => !names.some(({ name }) => name === coveredBy));
  const records = needed.flatMap(({ name, label, types }) =>
    types.map((type) => ({ name, type, content: `${addressesOf(run, label)[BOTH.indexOf(type)]}` })),
  );
  return describeRecords(records);
}

/** Waits, for as long as a run may take, until no name server gives an old address. */
export async function awaitNameServers(run: MoveRun): Promise<void> {
  const { session, operation } = run;
  let inZone = await namesAddedByHand(run);
  let behind = [...namesInSpec(run), ...inZone];
  const announced = new Set<Name>();
  const stillBehind = async (names: Name[]): Promise<Name[]> => {
    // The name servers never give a proxied record's own address, so the zone is asked too.
    const isInZone = ({ name, keeper }: Name): boolean =>
      keeper === "other" && inZone.some((each) => each.name === name);
    const verdicts = await Promise.all(names.map(async (name) => isInZone(name) || isBehind(run, name)));
    return names.filter((_, index) => verdicts[index]);
  };
  const hasCaughtUp = async (attempt: number): Promise<boolean> => {
    if (attempt > 1 && inZone.length > 0) inZone = await namesAddedByHand(run);
    const own = await stillBehind(behind.filter(({ mayBeAlias }) => !mayBeAlias));
    const aliases = await stillBehind(behind.filter(({ mayBeAlias }) => mayBeAlias));
    behind = [...own, ...aliases];
    // A customer's CNAME follows the tenant's own names, so it may need no change once those have had theirs.
    const mayFollow = own.some(({ keeper }) => keeper !== "other");
    const byHand = (mayFollow ? own : behind).filter((name) => name.keeper !== "hiveforge" && !announced.has(name));
    for (const name of byHand) announced.add(name);
    if (byHand.length > 0) {
      session.note(
        `Have these DNS records changed now. The old server forwards meanwhile.\n${recordsFor(run, byHand)}`,
      );
    }
    return behind.length === 0;
  };
  const timeoutMs = run.options.force ? 0 : operation.spec.wallClockCapSeconds * 1000;
  const delayMs = (): number => (inZone.length > 0 ? ZONE_POLL_MS : POLL_MS);
  if (await poll(hasCaughtUp, { delayMs, timeoutMs, signal: session.signal })) return;
  const wanted = recordsFor(run, behind);
  throw new Error(`The name servers do not yet give these records in the place of the old ones:\n${wanted}`);
}
