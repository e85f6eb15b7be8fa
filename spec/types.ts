/** The spec's types. They follow from spec/schema.ts. */
import type { PlacementKey } from "./clouds";
import type { InputOf, SpecOf } from "./key";
import type { TENANT } from "./schema";

export type { CloudName } from "./clouds";

/** A tenant as you write it. A change that reruns a phase also reruns the health check. */
export type TenantInput = InputOf<typeof TENANT>;

type Tenant = SpecOf<typeof TENANT>;
type Server = Tenant["servers"][number];
type Ssh = NonNullable<Server["ssh"]>;

/**
 * A checked tenant, with its defaults filled in and every file that it named read in. It is plain JSON, names no
 * path, and is itself valid input that parses to an equal value, so it can be stored in a stack and used elsewhere.
 */
export interface TenantSpec extends Omit<Tenant, "servers" | "extends" | "unset"> {
  /** Sorted by role order, then by label, whatever order they were given in. */
  servers: ServerSpec[];
}

/** A server that hiveforge creates, and so may delete. */
export interface CloudServerSpec extends Omit<Server, "ssh" | "node" | "providerId"> {
  ssh?: undefined;
  node?: undefined;
}

/** A server that somebody else made. It is never deleted. */
export interface ExistingServerSpec extends Omit<Server, "ssh" | "cloud" | PlacementKey> {
  /** Only for the records, as `plan` is. */
  region?: string;
  plan?: string;
  /** `privateKeyPath` has been read into `privateKey` or `agentKey`. Only a node may lack `host` and `port`, which its record gives. */
  ssh: Omit<Ssh, "port" | "privateKeyPath"> & Partial<Pick<Ssh, "port">>;
}

export type ServerSpec = CloudServerSpec | ExistingServerSpec;
export type AppSpec = Tenant["app"];
export type LocalImage = NonNullable<AppSpec["localImages"]>[number];
export type TlsSpec = Tenant["tls"];
export type VpnPeer = Tenant["vpn"]["peers"][number];
