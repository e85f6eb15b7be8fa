import type * as pulumi from "@pulumi/pulumi";
import type { Problem } from "../core/errors";
import type { Environment } from "../core/home";
import type { PortRange } from "../spec/ports";
import type { CloudServerSpec, TenantSpec } from "../spec/types";
import type { ApiClient } from "./http";
import type { Images } from "./images";
import type { Owned } from "./owned";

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

/** What all of one tenant's servers on a cloud share. */
export interface CloudTenant {
  /** The prefix of resource names. */
  name: string;
  spec: TenantSpec;
  /** Marks everything made for the tenant, so that `owned` finds it without the stack. */
  id: pulumi.Output<string>;
  /** Marks it for `tagged` too, unless it is "". */
  installation: pulumi.Output<string>;
  options: pulumi.CustomResourceOptions & { parent: pulumi.Resource };
}

export type Placement = Pick<CloudServerSpec, "region" | "plan" | "image">;

export interface ServerRequest {
  name: string;
  server: CloudServerSpec;
  /** Where the server is and what it is. A key that the spec leaves out keeps the value that the server was created with. */
  placement: pulumi.Output<Placement>;
  /** Whether the spec names no plan, so that one chosen in the cloud's console stays. */
  keepsPlan: boolean;
  /** All other inbound traffic is dropped. */
  rules: pulumi.Output<FirewallRule[]>;
  userData: pulumi.Output<string>;
  hasSecretUserData?: boolean;
  /** Runs when all else is ready, and before the server that this one replaces is deleted. If it throws, that one stays. */
  beforeReplace?(oldAddresses: string[]): Promise<void>;
  /** Runs in the place of `beforeReplace` once Pulumi's own `--replace` has deleted the server. */
  afterUnforeseenDelete?(oldAddresses: string[]): Promise<void>;
  /** Runs just before the server is ordered. */
  beforeCreate?(): Promise<void>;
  /** Whether a new region or image may destroy the disk. */
  mayReplace: boolean;
  options: pulumi.CustomResourceOptions;
}

export interface Addresses {
  ipv4: string;
  ipv6: string;
}

export interface CloudServer {
  id: pulumi.Output<string>;
  addresses: pulumi.Output<Addresses>;
}

/** So much a month, before tax. */
export interface Price {
  amount: number;
  /** As in ISO 4217, such as `USD`. */
  currency: string;
}

/** Everything that hiveforge needs from a cloud. docs/clouds.md shows how to add one. */
export interface Cloud {
  title: string;
  /** The variables that may hold the token, the preferred first. The plugin reads the last. */
  tokenVariables: readonly [string, ...string[]];
  /** The Pulumi type of each kind of thing that `declare` makes in the cloud. */
  types: { instance: string } & Partial<Record<Owned["kind"], string>>;
  /** What a server's inputs call its region and its image. */
  placement: { region: string; image: string };
  /** The same for its plan. */
  planInput: string;
  /** The names under which `declare` makes things for this spec. The cloud keeps them unique, so no copy has one. */
  labels(spec: TenantSpec, server: CloudServerSpec): string[];
  /** Declares what the tenant's servers share, and returns a function that declares one of them. */
  declare(tenant: CloudTenant): (request: ServerRequest) => CloudServer;
  /** Reads a server's addresses from its outputs, as the stack stores them. */
  addressesOf(outputs: Record<string, unknown>): Addresses;
  /** The outputs from which `addressesOf` would read these. */
  mockOutputs(addresses: Addresses): Record<string, unknown>;
  client(token: string, env: Environment): ApiClient;
  /** Proves the token, or throws the API's refusal. Gives what the token may not do but must. */
  checkToken(client: ApiClient): Promise<string[]>;
  /** Whether a new server can be had. Paths are the server's own keys. */
  checkServer(client: ApiClient, server: CloudServerSpec): Promise<Problem[]>;
  /** Whether an instance can change to this plan. Undefined if there is no such instance. */
  checkResize(client: ApiClient, id: string, plan: string): Promise<Problem[] | undefined>;
  /** Whether an instance is still changing its plan. Only for a cloud whose plugin cannot be given `RESIZE_HOURS`. */
  isResizing?(client: ApiClient, id: string): Promise<boolean>;
  /** Whether the cloud's own protection keeps an instance from being deleted. */
  isProtected?(client: ApiClient, id: string): Promise<boolean>;
  /** The fix for an error of the cloud's API that does not name one. */
  adviceOn(message: string): string | undefined;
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
