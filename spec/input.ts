import type { Role } from "./roles";
import type { CloudName, FirewallProfile, TenantSpec } from "./types";

// These comments are also the text of docs/spec.md's tables and of the JSON Schema: `npm run docs` carries them there.

/** A tenant as you write it. A change that reruns a phase also reruns the health check. */
export interface TenantInput {
  /** The customer's name, as free text. Unless `slug` is set, a change that gives another slug makes another tenant. */
  name: string;
  /**
   * The DNS label, with single hyphens, that identifies the tenant. Another slug is another tenant, with servers of its own.
   * @default from `name`
   */
  slug?: string;
  /** The domain that the tenant lives under, at or below a Cloudflare zone. A change moves DNS and reruns services and tls. */
  baseDomain: string;
  /**
   * A tag on the servers, and `TIER` for the app. A change reruns services.
   * @default "standard"
   */
  tier?: TenantSpec["tier"];
  /**
   * The contact for the certificate authority, and the default app's admin. A change reruns services and tls.
   * @default `ops@` and the base domain
   */
  adminEmail?: string;
  /**
   * The operator's public keys: their text, a file's path, or a list of either. Each is ed25519, ECDSA or RSA of 2048
   * bits or more, with no options. Required, except in a dry run or the lab. A change reruns hardening.
   * @default $HIVEFORGE_AUTHORIZED_KEY
   */
  authorizedKey?: string | string[];
  /**
   * Where sshd ends up: not 80, 443, 2019, 5000, 8000, 51820, a TCP port in `openPorts`, or 5432 beside the `db` profile.
   * A change reruns hardening, which keeps the old port until the new one is proven.
   * @default 22
   */
  sshPort?: number;
  /**
   * 16 characters or more; the app derives teams' flags from it. A change reruns services.
   * @default generated once
   */
  serverSecret?: string;
  /**
   * The registry's login name: up to 64 letters, digits, `_`, `.` or `-`. A change reruns services.
   * @default "forge"
   */
  registryUser?: string;
  /**
   * The registry's password, from 8 characters to 72 bytes, on one line. A change reruns services.
   * @default generated once
   */
  registryPassword?: string;
  /**
   * How long the phases may take once the servers are ready. A change reruns nothing.
   * @default 300
   */
  wallClockCapSeconds?: number;
  /**
   * The servers, in any order. Adding or removing one replaces no other. Removing one needs `--allow-replace`.
   * @default one all-in-one server on Linode
   */
  servers?: ServerInput[];
  /**
   * What runs at `https://SLUG.BASE`.
   * @default CTFd
   */
  app?: AppInput;
  /**
   * How certificates are obtained.
   * @default from Let's Encrypt, with no wildcard
   */
  tls?: TlsInput;
  /**
   * Who makes the DNS records. With `manual` you are told which to make. A change adds or removes hiveforge's records.
   * @default "cloudflare"
   */
  dns?: TenantSpec["dns"];
  /** The WireGuard VPN. */
  vpn?: {
    /**
     * Who may connect. A change reruns services, and drops no other peer.
     * @default none
     */
    peers?: VpnPeerInput[];
  };
  /**
   * Refuse to destroy or replace a server. A change reruns nothing.
   * @default false
   */
  protect?: boolean;
  /**
   * When a control plane tears the tenant down: a time, or a date, which means its start. With no offset it is in UTC.
   * A new or changed one cannot be in the past. A change reruns nothing.
   * @default never
   */
  expiresAt?: string;
  /**
   * With `required`, a server is added, replaced or adopted only while an enrollment window is open, and a new one is
   * pinned by the host key that it reports. A change reruns only the health check; going back to `off` needs a window.
   * @default "off"
   */
  enrollment?: "off" | "required";
}

export interface ServerInput {
  /**
   * What the server runs. A change reruns packages and every phase after it; set `label` first, or the label changes too.
   * @default "all-in-one"
   */
  role?: Role;
  /**
   * A DNS label that is unique in the tenant and identifies the server. Another label is another server.
   * @default the role
   */
  label?: string;
  /**
   * Where the server is created. A change replaces it.
   * @default "linode"
   */
  cloud?: CloudName;
  /**
   * The cloud's id for a region. Left out, a server keeps the one it has. A change replaces the server,
   * and is refused without `--allow-replace`.
   * @default "us-east" on Linode, "fsn1" on Hetzner
   */
  region?: string;
  /**
   * The cloud's id for a size. Left out, a server keeps the one it has. A change resizes the server in place.
   * @default "g6-standard-2" on Linode, "cx23" on Hetzner
   */
  plan?: string;
  /**
   * The cloud's id for an operating system, or for an image from `hiveforge bake`. Left out, a server keeps the one it
   * has. A change replaces the server, and is refused without `--allow-replace`.
   * @default "linode/debian13" on Linode, "debian-13" on Hetzner
   */
  image?: string;
  /** Use a server that exists, which is never replaced or deleted. Excludes `cloud`, `region`, `plan` and `image`. */
  ssh?: SshInput;
  /**
   * The name of an enrolled machine to use, which is never replaced or deleted. Its record gives the address, the
   * port and the host key; `ssh` then only says how to log in for the first time.
   */
  node?: string;
  /**
   * More ports to open to everyone: each `1337`, `30000-30100` or `30000:30100`, with `/tcp` (the default) or `/udp`.
   * A change reruns hardening. Adding the first or removing the last also makes anew the containers of an app that publishes ports.
   * @default none
   */
  openPorts?: (number | string)[];
  /** The id that an existing server has in its cloud, for your records. A change reruns nothing. */
  providerId?: string;
  /** First boot and the firewall's profile. */
  cloudInit?: {
    /**
     * Your own cloud-config, as a path or a mapping, for a created server. It runs at first boot alone, so a change
     * neither reaches nor replaces a running server.
     * @default none
     */
    overlay?: string | Record<string, unknown>;
    /**
     * What is open besides SSH and the role's ports: `web` adds 80 and 443, `internal` nothing, and `db` 5432 from the VPN
     * and the tenant's servers. A change reruns hardening.
     * @default "web" for a role with Caddy, else "internal"
     */
    firewall?: FirewallProfile;
  };
}

/** How hiveforge first gets into a server that exists. It needs a key or a password. No change here deletes a server. */
export interface SshInput {
  /** An IP address or a host name. Required, except for a `node`. */
  host?: string;
  /**
   * Where sshd listens before hardening moves it to `sshPort`.
   * @default 22
   */
  port?: number;
  /**
   * Root, or a user who may use sudo.
   * @default "root"
   */
  user?: string;
  /** The file of a private key that has no passphrase, in OpenSSH's format or traditional PEM. */
  privateKeyPath?: string;
  /** That key's text, in place of `privateKeyPath`. */
  privateKey?: string;
  /** The user's password. */
  password?: string;
  /**
   * The server's ed25519 host key, as a line of `known_hosts` or of its `.pub` file.
   * @default learned at first contact
   */
  hostKey?: string;
  /**
   * Upgrade the server's packages too. A change reruns system.
   * @default false
   */
  upgrade?: boolean;
}

export interface AppInput {
  /** A compose file, as a path or a mapping, in which one service publishes host port 8000. A change reruns services. */
  compose?: string | Record<string, unknown>;
  /** A container image, in place of `compose`. It needs `port`. A change reruns services. */
  image?: string;
  /** The port that `image` listens on. A change reruns services. */
  port?: number;
  /**
   * Variables that reach the app byte for byte. A change reruns services.
   * @default none
   */
  env?: Record<string, string | number | boolean>;
  /**
   * Like `env`, but never shown or logged. They reach only the web service and those that name them.
   * @default none
   */
  secretEnv?: Record<string, string | number | boolean>;
  /**
   * The path that must answer with 2xx. It starts with `/` and has no spaces. A change reruns the health check alone.
   * @default "/"
   */
  healthPath?: string;
  /**
   * Lets every service of the app start connections to the VPN's peers. It needs an `all-in-one` server. A change reruns services, and makes the app's containers anew.
   * @default false
   */
  vpnAccess?: boolean;
}

/** A change to any of these reruns tls. */
export interface TlsInput {
  /**
   * Also get a certificate for `*.SLUG.BASE`, by DNS-01. `false` drops the token.
   * @default whether there is a `cloudflareToken`
   */
  wildcard?: boolean;
  /**
   * The token for DNS-01. It is stored on the server and can edit its whole zone, so it cannot be `$CLOUDFLARE_API_TOKEN`.
   * @default $CF_API_TOKEN
   */
  cloudflareToken?: string;
  /**
   * The `https://` URL of the ACME directory, or `staging` for Let's Encrypt's staging service, whose roots go in `trustedCa`.
   * @default $HIVEFORGE_ACME_DIRECTORY, or else Let's Encrypt
   */
  acmeDirectory?: string;
  /**
   * Certificates to trust beside the system's, as a path or PEM text.
   * @default $HIVEFORGE_TRUSTED_CA
   */
  trustedCa?: string;
}

export interface VpnPeerInput {
  /** Up to 63 letters, digits, `_`, `.`, `@` or `-`. Unless `address` is set, a change moves the peer's address. */
  name: string;
  /** As `wg pubkey` prints it. */
  publicKey: string;
  /**
   * From 10.13.13.2 to 10.13.13.254.
   * @default derived from `name`
   */
  address?: string;
}
