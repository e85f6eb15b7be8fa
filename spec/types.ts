import type { Role } from "./roles";

export type CloudName = "linode" | "hetzner";
export type FirewallProfile = "web" | "internal" | "db";

/**
 * A checked tenant, with its defaults filled in and every file that it named read in. It is plain JSON, names no
 * path, and is itself valid input that parses to an equal value, so it can be stored in a stack and used elsewhere.
 */
export interface TenantSpec {
  name: string;
  slug: string;
  baseDomain: string;
  tier: "solo" | "standard" | "pro";
  adminEmail: string;
  /** OpenSSH public keys, one line each. Empty only in a dry run. */
  authorizedKey: string[];
  sshPort: number;
  serverSecret?: string;
  registryUser: string;
  registryPassword?: string;
  wallClockCapSeconds: number;
  /** Sorted by role order, then by label, whatever order they were given in. */
  servers: ServerSpec[];
  app: AppSpec;
  tls: TlsSpec;
  dns: "cloudflare" | "manual";
  vpn: { peers: VpnPeer[] };
  protect: boolean;
  /** In UTC, as `toISOString` writes it. */
  expiresAt?: string;
  enrollment: "off" | "required";
}

interface ServerBasics {
  role: Role;
  label: string;
  /** Each as `1337/tcp` or `30000-30100/udp`. */
  openPorts: string[];
  cloudInit: {
    /** The user's own cloud-config, as data. */
    overlay?: Record<string, unknown>;
    firewall: FirewallProfile;
  };
}

/** A server that hiveforge creates, and so may delete. */
export interface CloudServerSpec extends ServerBasics {
  cloud: CloudName;
  region: string;
  plan: string;
  image: string;
  ssh?: undefined;
  node?: undefined;
}

/** A server that somebody else made. It is never deleted. */
export interface ExistingServerSpec extends ServerBasics {
  /** The enrolled machine that it is. Its record pins the host key. */
  node?: string;
  ssh: {
    /** Only a node may lack these two, which its record then gives. */
    host?: string;
    port?: number;
    user: string;
    /** The key's text, read from `privateKeyPath`. */
    privateKey?: string;
    password?: string;
    /** `ssh-ed25519 AAAA...` */
    hostKey?: string;
    upgrade: boolean;
  };
  providerId?: string;
}

export type ServerSpec = CloudServerSpec | ExistingServerSpec;

/** With neither `compose` nor `image`, the app is CTFd. */
export interface AppSpec {
  /** The compose file, as data. */
  compose?: Record<string, unknown>;
  image?: string;
  /** The port that `image` listens on. */
  port?: number;
  env: Record<string, string>;
  secretEnv: Record<string, string>;
  healthPath: string;
  /** Whether the app may start connections to the VPN's peers. */
  vpnAccess?: boolean;
}

export interface TlsSpec {
  wildcard: boolean;
  cloudflareToken?: string;
  acmeDirectory: string;
  /** PEM certificates, trusted beside the system's for the ACME directory and for what it issues. */
  trustedCa?: string;
}

export interface VpnPeer {
  name: string;
  publicKey: string;
  /** The peer's address in 10.13.13.0/24. */
  address: string;
}
