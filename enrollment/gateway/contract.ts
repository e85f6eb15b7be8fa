/* What the window and its gateway say to each other. All of it is JSON, and travels over the child's IPC channel. */
import type { Problem } from "../../core/errors";
import type { Endpoint } from "../endpoint";
import type { NodeRecord, StateOptions } from "../state";
import type { NamedAdmin } from "../state/admins";

/** The name in every gateway's certificate, whatever its address. No node's certificate can have it. */
export const GATEWAY_NAME = "gateway.hiveforge.invalid";

/** A gateway whose window has not answered for this long ends. */
export const SILENCE_MS = 10_000;

export interface GatewayConfig {
  organisation: string;
  /** Names this window in the audit log. */
  window: string;
  state: StateOptions;
  /** PEM. The CA that nodes pin, its ECDSA P-256 key, and its cross-certificates if it replaced another. */
  issuer: { certificate: string; key: string; chain?: string };
  admins: NamedAdmin[];
  /** Port 0 takes a free one. */
  listen: Endpoint;
  /** Where nodes reach `listen`, if that is another address. */
  advertise?: Endpoint;
  /** It needs root, wireguard-go and wireguard-tools. With `false`, nodes enroll but can never confirm. */
  tunnel?: false | { prefix?: string };
  /** The folder of an open catalogue of boot images. */
  images?: string;
  /** How long a node may stay pending. @default 3600 */
  pendingSeconds?: number;
  limits?: Partial<Limits>;
}

export interface Limits {
  /** From connecting to the end of the request. */
  requestMs: number;
  bodyBytes: number;
  connections: number;
  /** A source may open this many connections at once, and then `perSecond`. */
  burst: number;
  perSecond: number;
}

/** How nodes find this gateway and know it. */
export interface GatewayInfo {
  /** `HOST:PORT`, as advertised. */
  address: string;
  listening: Endpoint;
  /** `sha256//BASE64` of its TLS key, which is new in each window. It is what curl's `--pinnedpubkey` takes. */
  fingerprint: string;
}

export interface MintRequest {
  node: string;
  /** The admin whose token the window has just seen. */
  admin: string;
  /** @default 600 */
  seconds?: number;
  /** Copied to the node's record. */
  labels?: Record<string, string>;
  /** 64 random hex digits, from a caller that must write the token down before it knows that it will need it. */
  token?: string;
  /** Revokes the node that has this name, whose machine is about to be deleted. */
  replaces?: boolean;
}

export interface CloudToken extends Pick<GatewayInfo, "address" | "fingerprint"> {
  /** No secret: it names the token in the audit log, and is the `tokenId` of the node that uses it. */
  id: string;
  node: string;
  token: string;
  expiresAt: string;
}

export interface Control {
  /** Any earlier unused token for that node dies. Refused if a confirmed node has the name. */
  mint(request: MintRequest): Promise<CloudToken>;
  /** Its peer is gone by the time that this resolves. */
  revoke(node: string): Promise<NodeRecord>;
  /** Replaces the admins. The unused tokens and pending nodes of one who is no longer among them die. */
  setAdmins(admins: NamedAdmin[]): Promise<void>;
  close(): Promise<void>;
}

/** The argument of the call `start`. */
export interface Launch {
  config: GatewayConfig;
  /** The script that it serves. */
  agent: string;
  /** When the gateway ends by itself, as ISO 8601. */
  closesAt: string;
}

/** The gateway asks whether its window admits nodes: before each answer, and several times a second. */
export interface Ping {
  ping: number;
  /** The answer would enroll or confirm a node, so the window first looks for news of its admins. */
  enrolling: boolean;
}

export interface Pong {
  pong: number;
  admits: boolean;
}

export interface Call {
  id: number;
  method: keyof Control | "start";
  argument?: unknown;
}

export type Reply = { id: number; result?: unknown; error?: { message: string; problems?: readonly Problem[] } };
