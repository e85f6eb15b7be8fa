/** Whether customers' domains work. Their server decides that, and tells whoever knows the random id that it reported. */
import { Agent, get } from "node:http";
import { text } from "node:stream/consumers";
import { parseObject } from "../core/data";
import { messageOf } from "../core/errors";
import { printable } from "../core/printable";
import { DOMAIN_STATUS_PATH, type DomainRecords } from "../host/domain-records";

export interface DomainState {
  /** `unknown` if its server was not asked, or did not say. */
  state: "live" | "waiting" | "unknown";
  /** Why it is not live. */
  reason?: string;
}

export interface DomainResult extends DomainRecords, DomainState {
  /** The address of the server that is to answer for it. */
  server?: string;
  /** Where that server tells its state. */
  statusPath?: string;
}

const TIMEOUT_MS = 3_000;
const MAX_BYTES = 2_000;
const agent = new Agent({ maxTotalSockets: 64 });

/** Reads what host/domains/ says of a domain. The text comes from a server, so it is kept short and printable. */
export function stateIn(json: string | undefined): DomainState {
  const { state, reason } = parseObject(json ?? "") ?? {};
  if (state === "live") return { state };
  if (state !== "waiting" || typeof reason !== "string") {
    return { state: "unknown", reason: "Its server has not looked at it yet." };
  }
  return { state, reason: printable(reason).replace(/\s+/g, " ").slice(0, 500) };
}

function ask(address: string, name: string, path: string): Promise<DomainState> {
  return new Promise<string>((resolve, reject) => {
    const request = get({ host: address, path, headers: { host: name }, agent }, (response) => {
      if (Number(response.headers["content-length"]) <= MAX_BYTES) return resolve(text(response));
      response.destroy();
      resolve("");
    });
    request.on("error", reject).once("socket", () => {
      const timer = setTimeout(() => request.destroy(new Error("no answer")), TIMEOUT_MS);
      request.on("close", () => clearTimeout(timer));
    });
  }).then(stateIn, (error: unknown) => ({
    state: "unknown",
    reason: `Its server cannot be asked at port 80 of ${address}: ${messageOf(error)}.`,
  }));
}

/** The domains with what their server last found. It needs no passphrase, and never rejects. */
export function askDomains(domains: readonly DomainResult[]): Promise<DomainResult[]> {
  return Promise.all(
    domains.map(async (domain) => {
      const { name, records, server, statusPath = DOMAIN_STATUS_PATH } = domain;
      return server ? { name, records, server, statusPath, ...(await ask(server, name, statusPath)) } : domain;
    }),
  );
}

export async function withDomainStates<Result extends { status: string; domains?: DomainResult[] }>(
  result: Result,
): Promise<Result> {
  // The address of a server that was deleted may be a stranger's by now.
  if (!result.domains || result.status === "ROLLED_BACK" || result.status === "DESTROYED") return result;
  return { ...result, domains: await askDomains(result.domains) };
}
