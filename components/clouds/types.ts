import type * as pulumi from "@pulumi/pulumi";
import type { Cloud, FirewallRule, Placement } from "../../clouds/cloud";
import type { Owned } from "../../clouds/owned";
import type { CloudServerSpec, TenantSpec } from "../../spec/types";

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

export interface ServerRequest {
  name: string;
  server: CloudServerSpec;
  /** What its names in the cloud are made from. Only a move's new server has another than the label of `server`. */
  label: string;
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

/** A cloud's side in Pulumi: its plugin and its resources. docs/clouds.md shows how to add one. */
export interface CloudResources {
  api: Cloud;
  /** Its name is also the namespace of the plugin's `token` in a stack's configuration. */
  plugin: { name: string; version: string };
  /** The Pulumi type of each kind of thing that `declare` makes in the cloud. */
  types: { instance: string } & Partial<Record<Owned["kind"], string>>;
  /** What a server's inputs call its region and its image. */
  placement: { region: string; image: string };
  /** The same for its plan. */
  planInput: string;
  /** Declares what the tenant's servers share, and returns a function that declares one of them. */
  declare(tenant: CloudTenant): (request: ServerRequest) => CloudServer;
  /** Reads a server's addresses from its outputs, as the stack stores them. */
  addressesOf(outputs: Record<string, unknown>): Addresses;
  /** The outputs from which `addressesOf` would read these. */
  mockOutputs(addresses: Addresses): Record<string, unknown>;
}
