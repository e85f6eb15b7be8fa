/* A cloud gives a deleted server's address to its next customer, so no name may still lead there. */
import { BlockList, isIPv6 } from "node:net";
import { CloudflareApi } from "../../clouds/dns/cloudflare";
import { type Answer, type DnsRecord, describeRecords, servedAddresses } from "../../clouds/dns/name-servers";
import { RECORD_TYPE } from "../../components/resource-names";
import { poll } from "../../core/retry";
import { namesOf } from "../../spec/hostnames";
import { oldLabel } from "../../spec/move";
import { chooseServer } from "../logins";
import { takeInventory } from "../shared/cloud-inventory";
import type { MoveRun } from "./run";

const LEAST_TTL_SECONDS = 60;
const POLL_MS = 1000;

/** A name that leads to a server that moves. */
interface Name {
  name: string;
  /** The domain whose name servers know it. */
  domain: string;
  /** Whether somebody else than hiveforge has to change its records. */
  isManual: boolean;
  label: string;
}

function namesInMove({ operation: { spec }, labels }: MoveRun): Name[] {
  const own = { domain: spec.baseDomain, isManual: spec.dns === "manual" };
  return labels.flatMap((label) => namesOf(spec, chooseServer(spec, label)).map((name) => ({ ...own, name, label })));
}

function addressesOf({ state }: MoveRun, label: string): string[] {
  const instance = state.instance(label);
  return instance ? [instance.ipv4, instance.ipv6] : [];
}

/** A BlockList compares addresses, however they are spelled. */
function among(answers: readonly Answer[], addresses: readonly string[]): Answer[] {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIPv6(address) ? "ipv6" : "ipv4");
  const list = new BlockList();
  for (const address of addresses) list.addAddress(address, familyOf(address));
  return answers.filter(({ address }) => list.check(address, familyOf(address)));
}

/** For how long a resolver may keep an old address. It can be asked only before the commit, while the records have one. */
export async function longestTtl(run: MoveRun): Promise<number> {
  const [{ env, signal }, { spec }] = [run.session, run.operation];
  const old = run.labels.flatMap((label) => addressesOf(run, label));
  const served = await Promise.all(namesInMove(run).map(({ domain, name }) => servedAddresses(domain, name, env)));
  const api = spec.dns === "cloudflare" ? CloudflareApi.from(env, signal) : undefined;
  const zone = await api?.zoneOf(spec.baseDomain);
  const listed = (zone && (await api?.recordsUnder(zone.id, spec))) ?? [];
  const records = [
    ...among(
      served.flatMap((each) => each ?? []),
      old,
    ),
    ...listed.filter(({ content }) => old.includes(content)),
  ];
  return Math.max(LEAST_TTL_SECONDS, ...records.map(({ ttl }) => ttl));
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

/** Whether its name servers still give an old address, or for a manual record, are not known to give the new one. */
async function isBehind(run: MoveRun, { domain, name, label, isManual }: Name): Promise<boolean> {
  const answers = await servedAddresses(domain, name, run.session.env);
  if (!answers && !isManual)
    run.session.warn(`No name server of ${domain} can be asked from here, so its records are not checked.`);
  const fresh = addressesOf(run, label);
  const old = addressesOf(run, oldLabel(label)).filter((address) => !fresh.includes(address));
  return among(answers ?? [], old).length > 0 || (isManual && !answers?.length);
}

/** Waits, for as long as a run may take, until no name server gives an old address. */
export async function awaitNameServers(run: MoveRun): Promise<void> {
  const { session, operation } = run;
  const recordsFor = (names: readonly Name[]): string =>
    describeRecords(
      names.flatMap(({ name, label }) =>
        addressesOf(run, label).map((content): DnsRecord => ({ name, type: isIPv6(content) ? "AAAA" : "A", content })),
      ),
    );
  let behind = namesInMove(run);
  const hasCaughtUp = async (attempt: number): Promise<boolean> => {
    const verdicts = await Promise.all(behind.map((name) => isBehind(run, name)));
    behind = behind.filter((_, index) => verdicts[index]);
    const manual = behind.filter(({ isManual }) => isManual);
    if (attempt === 1 && manual.length > 0) {
      session.note(`Change these DNS records now. The old server forwards meanwhile.\n${recordsFor(manual)}`);
    }
    return behind.length === 0;
  };
  const timeoutMs = run.options.force ? 0 : operation.spec.wallClockCapSeconds * 1000;
  if (await poll(hasCaughtUp, { delayMs: POLL_MS, timeoutMs, signal: session.signal })) return;
  throw new Error(
    `The name servers do not yet give these records in the place of the old ones:\n${recordsFor(behind)}`,
  );
}
