import type { Problem } from "../core/errors";
import type { Environment } from "../core/home";
import type { PortRange } from "../spec/ports";
import type { CloudServerSpec, TenantSpec } from "../spec/types";
import type { ApiClient } from "./http";
import type { Images } from "./images";
import type { Owned } from "./owned";
import type { Price } from "./price";

/** A new plan may move the whole disk, and giving up midway would leave the server off. */
export const RESIZE_HOURS = 6;

export interface FirewallRule {
  /** Lower-case letters and hyphens, unique in the list. */
  name: string;
  protocol: "tcp" | "udp" | "icmp";
  ports: Pick<PortRange, "from" | "to">[];
  /** CIDR blocks of either family. */
  sources: string[];
}

export type Placement = Pick<CloudServerSpec, "region" | "plan" | "image">;

export interface Hardware {
  diskBytes: number;
  /** As `uname -m` prints it. */
  architecture: string;
}

/** A cloud's API, as far as hiveforge calls it itself. docs/clouds.md shows how to add one. */
export interface Cloud {
  title: string;
  /** The variables that may hold the token, the preferred first. The plugin reads the last. */
  tokenVariables: readonly [string, ...string[]];
  /** The names of what a tenant has in the cloud for this server. The cloud keeps them unique, so a copy has other names. */
  labels(spec: TenantSpec, server: CloudServerSpec): string[];
  client(token: string, env: Environment): ApiClient;
  /** Returns the rights that the token lacks. Throws the API's error if the token is invalid. */
  checkToken(client: ApiClient): Promise<string[]>;
  /** Whether a new server can be had. Paths are the server's own keys. */
  checkServer(client: ApiClient, server: CloudServerSpec): Promise<Problem[]>;
  /** Whether an instance can change to this plan. Undefined if there is no such instance. */
  checkResize(client: ApiClient, id: string, plan: string): Promise<Problem[] | undefined>;
  /** What a new server of this plan has, or undefined if there is no such plan. */
  hardwareOf(client: ApiClient, plan: string): Promise<Hardware | undefined>;
  /** Whether an instance is still changing its plan. Only for a cloud whose plugin cannot be given `RESIZE_HOURS`. */
  isResizing?(client: ApiClient, id: string): Promise<boolean>;
  /** Whether the cloud's own protection keeps an instance from being deleted. */
  isProtected?(client: ApiClient, id: string): Promise<boolean>;
  /** The fix for an error of the cloud's API that does not name one. */
  adviceOn(message: string): string | undefined;
  /** How its plugin words a 429 that outlasted the plugin's own retries, and how long to wait then. */
  rateLimit: { pattern: RegExp; waitMs: number };
  /** What the cloud lists for a server and its public addresses, or undefined if it lists no such plan there. */
  monthlyPrice(client: ApiClient, server: Pick<CloudServerSpec, "region" | "plan">): Promise<Price | undefined>;
  /** Starts a server that is off, and says whether it was. */
  powerOn(client: ApiClient, id: string): Promise<boolean>;
  /** All that carries the tenant's mark, in an order in which it can be deleted. */
  owned(client: ApiClient, tenantId: string): Promise<Owned[]>;
  /** The same for the mark of an installation. */
  tagged(client: ApiClient, installation: string): Promise<Owned[]>;
  images: Images;
}

export function portText({ from, to }: Pick<PortRange, "from" | "to">): string {
  return from === to ? `${from}` : `${from}-${to}`;
}
