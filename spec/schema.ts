/**
 * Every key of the spec, stated once. The types, the masking of secrets, the control plane's intake and the page's form
 * follow from these tables, and `npm run docs` writes them and their comments into docs/spec.md and tenant.schema.json.
 * spec/key.ts lists what an entry can say.
 *
 * Do not reorder the keys: their order carries over to a parsed spec, and stored specs are compared as text. Keep the
 * tables in one file, or the compiler drops their comments from the package's types.
 */
import { isIP } from "node:net";
import { z } from "zod";
import { LETS_ENCRYPT, ZEROSSL, acmeDirectory, certificates, fallbackDirectory, hmacKey } from "./certificates";
import { CLOUD_NAMES } from "./clouds";
import { quoteForComposeV1, refuseUnprintable } from "./compose";
import { boolean, dnsLabel, document, domain, email, exactText, host, matching, moment } from "./fields";
import { IMAGE_NAME, oneOf, password, port, text, wholeNumber, word } from "./fields";
import type { FileReader, Keys } from "./key";
import { registryHost } from "./registry-host";
import { ROLES } from "./roles";
import { hostKeyIn, isKeyText, loginKeyIn, onePublicKeyIn, privateKeyIn, publicHalfOf } from "./ssh-keys";
import { peerAddressField } from "./vpn";

/** bcrypt ignores whatever comes after. */
const MAX_PASSWORD_BYTES = 72;
const CLOUD_ID = /^(?=.{1,64}$)[a-z0-9]+([.-][a-z0-9]+)*$/;

const pathOrMapping = z.union([z.string(), z.record(z.string(), z.unknown())]);
const appFile = z.object({ text: z.string(), base64: z.string(), executable: z.boolean() }).partial();
const appFiles = z.record(z.string(), z.union([z.string(), appFile]));
const variables = {
  input: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
  output: z.record(z.string(), z.string()),
  filled: true,
  freeForm: true,
} as const;

const loginName = matching(
  text,
  /^[A-Za-z_][\w.-]{0,31}$/,
  'a login name such as root: up to 32 letters, digits, "_", "." or "-"',
);
const privateKeyPath = (files: FileReader): z.ZodType<string> =>
  text.transform((value) => (isKeyText(value) ? privateKeyIn(value) : files.readFile(value, loginKeyIn)));
const agentKey = (files: FileReader): z.ZodType<string> =>
  text.transform((value) => (isKeyText(value) ? onePublicKeyIn(value) : files.readFile(value, publicHalfOf)));

/** A host through which every login to a server goes. It only forwards: nothing is run or stored on it. */
export const JUMP = {
  /** An IP address or a host name. */
  host: { schema: host, required: "Give the jump host's IP address or host name." },
  /**
   * Where its sshd listens.
   * @default 22
   */
  port: { schema: port.default(22) },
  /**
   * A user who may forward to the server's `ssh.port` and to `sshPort`.
   * @default the server's `ssh.user`
   */
  user: { schema: loginName },
  /** As for the server. With none of the three keys, the server's own is used. */
  privateKey: { schema: text.transform(privateKeyIn), secret: true },
  /** As for the server. */
  privateKeyPath: { schema: privateKeyPath },
  /** As for the server. */
  agentKey: { schema: agentKey },
  /**
   * The jump host's ed25519 host key, as a line of `known_hosts` or of its `.pub` file.
   * @default learned at first contact
   */
  hostKey: { schema: text.transform(hostKeyIn) },
} satisfies Keys;

/** How hiveforge first gets into a server that exists. It needs a key or a password. No change here deletes a server. */
export const SSH = {
  /** An IP address or a host name. Required, except for a `node`. */
  host: { schema: host, mayBeOutput: true },
  /**
   * Where sshd listens before hardening moves it to `sshPort`.
   * @default 22
   */
  port: { schema: port.default(22) },
  /**
   * Root, or a user who may use sudo.
   * @default "root"
   */
  user: { schema: loginName.default("root") },
  /** A private key's text, in place of `privateKeyPath`. */
  privateKey: { schema: text.transform(privateKeyIn), secret: true },
  /** A private key's file, in OpenSSH's format or traditional PEM. One with a passphrase, or a security key, becomes `agentKey`. */
  privateKeyPath: { schema: privateKeyPath },
  /** The user's password. */
  password: { schema: password, secret: true },
  /**
   * The server's ed25519 host key, as a line of `known_hosts` or of its `.pub` file.
   * @default learned at first contact
   */
  hostKey: { schema: text.transform(hostKeyIn) },
  /**
   * Upgrade the server's packages too. A change reruns system.
   * @default false
   */
  upgrade: { schema: boolean.default(false) },
  /** The key in your SSH agent to log in with, as its `.pub` file or that file's line. No other key is offered. */
  agentKey: { schema: agentKey },
  /** The jump host to go through. A change reruns only the health check. */
  jump: { keys: JUMP },
  /**
   * The IP address that the tenant's names point at, if visitors do not reach the server at `host`.
   * @default the address of `host`
   */
  publicAddress: { schema: host.refine((value) => isIP(value) !== 0, "must be an IP address.") },
} satisfies Keys;

export const CLOUD_INIT = {
  /**
   * Your own cloud-config, as a path or a mapping, for a created server. It runs at first boot alone, so a change
   * neither reaches nor replaces a running server.
   * @default none
   */
  overlay: {
    schema: (files: FileReader) => document(files, "overlay"),
    input: pathOrMapping,
    freeForm: true,
    http: { note: "A cloud-config, as a mapping or as text" },
  },
  /**
   * What is open besides SSH and the role's ports: `web` adds 80 and 443, `internal` nothing, and `db` 5432 from the VPN
   * and the tenant's servers. A change reruns hardening.
   * @default "web" for a role with Caddy, else "internal"
   */
  firewall: { schema: oneOf(["web", "internal", "db"]), filled: true, http: true },
} satisfies Keys;

export const SERVER = {
  /**
   * What the server runs. A change reruns packages and every phase after it; set `label` first, or the label changes too.
   * @default "all-in-one"
   */
  role: { schema: oneOf(ROLES).default("all-in-one"), http: true, form: { group: "Server", label: "Role" } },
  /**
   * A DNS label that is unique in the tenant and identifies the server. Another label is another server.
   * @default the role
   */
  label: {
    schema: dnsLabel,
    filled: true,
    http: true,
    form: { group: "Server", label: "Label", placeholder: "The role" },
  },
  /**
   * Where the server is created. A change replaces it.
   * @default "linode"
   */
  cloud: { schema: oneOf(CLOUD_NAMES).default("linode"), http: true, form: { group: "Server", label: "Cloud" } },
  /**
   * The cloud's id for a region. Left out, a server keeps the one it has. A change replaces the server,
   * and is refused without `--allow-replace`.
   * @default depends on `cloud`
   */
  region: {
    schema: matching(word, CLOUD_ID, "the cloud's id for a region, such as us-east or fsn1"),
    filled: true,
    http: true,
    form: { group: "Server", label: "Region", placeholder: "Default" },
  },
  /**
   * The cloud's id for a size. Left out, a server keeps the one it has. A change resizes the server in place.
   * @default depends on `cloud`
   */
  plan: {
    schema: matching(word, CLOUD_ID, "the cloud's id for a plan, such as g6-standard-2 or cx23"),
    filled: true,
    http: true,
    form: { group: "Server", label: "Plan", placeholder: "Default" },
  },
  /**
   * The cloud's id for an operating system, or for an image from `hiveforge bake`. Left out, a server keeps the one it
   * has. A change replaces the server, and is refused without `--allow-replace`.
   * @default depends on `cloud`
   */
  image: {
    schema: matching(
      word,
      /^([a-z]{1,16}\/)?[a-z0-9][\w.-]{0,63}$/,
      "an image's id, such as linode/debian13 or debian-13",
    ),
    filled: true,
    http: true,
  },
  /** Use a server that exists, which is never replaced or deleted. Excludes `cloud` and `image`. `region` and `plan` are then only for your records. */
  ssh: { keys: SSH },
  /**
   * The name of an enrolled machine to use, which is never replaced or deleted. Its record gives the address, the
   * port and the host key; `ssh` then only says how to log in for the first time.
   */
  node: { schema: dnsLabel },
  /**
   * More ports to open to everyone: each `1337`, `30000-30100` or `30000:30100`, with `/tcp` (the default) or `/udp`.
   * A change reruns hardening. Adding the first or removing the last also makes anew the containers of an app that publishes ports.
   * @default none
   */
  openPorts: {
    input: z.array(z.union([z.number(), z.string()])),
    output: z.array(z.string()),
    filled: true,
    http: true,
  },
  /** The id that an existing server has in its cloud, for your records. A change reruns nothing. */
  providerId: {
    schema: matching(text, /^\w[\w.:/@-]{0,254}$/, "the id that the server's cloud gives it, such as 12345678"),
  },
  /** First boot and the firewall's profile. */
  cloudInit: { keys: CLOUD_INIT, filled: true, http: true },
} satisfies Keys;

export const REGISTRY = {
  /** The registry's host, with its port if it has one. Docker Hub is `docker.io`. */
  host: { schema: registryHost, required: "Give the registry's host, such as ghcr.io.", http: true },
  /** The login's name. */
  user: {
    schema: matching(text, /^[^\s:-][^\s:]{0,254}$/, "a login name with no space or colon"),
    required: "Give the login's name.",
    http: true,
  },
  /** Its password, or a token that may pull. */
  password: {
    schema: exactText.refine((value) => value !== "", "is empty. Give the password or a token."),
    required: "Give the password, or a token that may pull.",
    secret: true,
    http: true,
  },
} satisfies Keys;

export const APP = {
  /** A compose file, as a path or a mapping, with the files that it refers to beside itself. A change reruns services. */
  compose: {
    schema: (files: FileReader) => document(files, "compose").transform(refuseUnprintable).transform(quoteForComposeV1),
    input: pathOrMapping,
    freeForm: true,
    http: { note: "A compose file, as a mapping or as text" },
  },
  /** A container image, in place of `compose`. It needs `port`. A change reruns services. */
  image: {
    schema: matching(text, IMAGE_NAME, "a container image, such as nginx:1.27 or ghcr.io/acme/app:2"),
    mayBeOutput: true,
    http: true,
    form: { group: "App", label: "Container image", placeholder: "CTFd" },
  },
  /**
   * The container's port on which `image`, or the compose file's `service`, answers plain HTTP. A change reruns services.
   * @default for a compose file, the one port that the service publishes or exposes
   */
  port: { schema: port, http: true, form: { group: "App", label: "Port", hint: "Where that image listens." } },
  /**
   * Variables that reach the app byte for byte. A change reruns services.
   * @default none
   */
  env: { ...variables, mayBeOutput: true, http: true },
  /**
   * Like `env`, but never shown or logged. They reach only the web service and those that name them.
   * @default none
   */
  secretEnv: { ...variables, secret: true, http: true },
  /**
   * The path that must answer with 2xx. It starts with `/` and has no spaces. A change reruns services, and replaces no container.
   * @default "/"
   */
  healthPath: {
    schema: matching(
      text,
      /^\/[^\s\p{C}]{0,2000}$/u,
      'a path that starts with "/" and has no spaces or control characters, such as /healthz',
    ).default("/"),
    http: true,
  },
  /**
   * Lets every service of the app start connections to the VPN's peers. It needs an `all-in-one` server. A change reruns services, and makes the app's containers anew.
   * @default false
   */
  vpnAccess: { schema: boolean, http: true },
  /**
   * The service of the compose file that serves the site. hiveforge publishes its `port`. A change reruns services.
   * @default the one that publishes host port 8000, or the only one that publishes a port
   */
  service: {
    schema: matching(text, /^[A-Za-z0-9][\w.-]{0,254}$/, "the name of a service of the compose file, such as web"),
    http: true,
  },
  /**
   * What the compose file refers to beside itself, by path: each file's text, or `{ base64, executable }`. It is never
   * shown. With it, a `compose` that is not a path reads nothing from the disk. A change reruns services.
   * @default read from beside the compose file
   */
  files: {
    input: appFiles,
    output: appFiles,
    http: { note: "What the compose file mounts or reads beside itself, by path" },
  },
  /**
   * Mounted folders that hold the app's data. Nothing in them travels, whatever they hold on your machine.
   * @default those that do not exist, or that hold a database's files
   */
  dataFolders: { input: z.array(z.string()), output: z.array(z.string()), http: true },
  /**
   * Logins for private registries. They are used for the pull, and never written to the server's disk.
   * @default none
   */
  registries: { items: REGISTRY, http: true },
  /**
   * Images to send from this machine instead of pulling them: each the name that its Docker knows, or the path of an
   * archive that ends in `.tar`, `.tar.gz` or `.tgz`. A new build under the same name is a release.
   * @default none
   */
  localImages: { input: z.array(z.string()), output: z.array(z.object({ source: z.string(), id: z.string() })) },
  /**
   * Says that your `image` or web service is CTFd 3.8 or later. As for the default app, hiveforge then closes its set-up
   * page, and gives it an admin and a front page. A change reruns services.
   * @default false
   */
  ctfd: { schema: boolean, http: true },
} satisfies Keys;

/** A second CA. Give `keyId` and `hmacKey` together, unless it needs no external account binding. */
export const FALLBACK = {
  /** The `https://` URL of its ACME directory, or `zerossl`. */
  acmeDirectory: {
    schema: fallbackDirectory,
    required: "Give the URL of the second CA's ACME directory, or zerossl.",
    http: { mustBe: "zerossl", also: [ZEROSSL] },
  },
  /** The key identifier of the external account binding, which CAs also call the KID. */
  keyId: {
    schema: matching(text, /^[\w.:+/=@-]{1,256}$/, "the binding's key identifier alone, with no spaces or quotes"),
    http: true,
  },
  /** The binding's HMAC key, in base64. Each server makes its accounts with it, so it must be reusable. */
  hmacKey: { schema: hmacKey, secret: true, http: true },
} satisfies Keys;

/** A change to any of these reruns tls. */
export const TLS = {
  /**
   * Also serve HTTPS under `*.SLUG.BASE`. It needs no token. `false` drops the token.
   * @default whether there is a `cloudflareToken`
   */
  wildcard: { schema: boolean, filled: true, http: true },
  /**
   * Proves the wildcard in place of an NS record. It is stored on the server and can edit its whole zone, so it cannot be `$CLOUDFLARE_API_TOKEN`.
   * @default $CF_API_TOKEN
   */
  cloudflareToken: {
    schema: matching(text, /^[\w-]{1,256}$/, 'a Cloudflare API token alone: letters, digits, "_" and "-"'),
    secret: true,
    http: true,
  },
  /**
   * The `https://` URL of the ACME directory, or `staging` for Let's Encrypt's staging service, whose roots go in `trustedCa`.
   * @default $HIVEFORGE_ACME_DIRECTORY, or else Let's Encrypt
   */
  acmeDirectory: {
    schema: acmeDirectory,
    filled: true,
    http: { mustBe: "production or staging", also: Object.values(LETS_ENCRYPT) },
  },
  /**
   * Certificates to trust beside the system's, as a path or PEM text.
   * @default $HIVEFORGE_TRUSTED_CA
   */
  trustedCa: { schema: certificates, http: { mustBe: "left out" } },
  /** The CA that takes over when the first refuses an order, as it does at its rate limit. */
  fallback: { keys: FALLBACK, http: true },
} satisfies Keys;

export const PEER = {
  /** Up to 63 letters, digits, `_`, `.`, `@` or `-`. Unless `address` is set, a change moves the peer's address. */
  name: {
    schema: matching(
      text,
      /^[A-Za-z0-9][\w.@-]{0,62}$/,
      'up to 63 letters, digits, "_", ".", "@" or "-", such as laptop-1',
    ),
    required: "Name the device or its owner.",
    http: true,
  },
  /** As `wg pubkey` prints it. */
  publicKey: {
    schema: matching(
      text,
      /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/,
      'a WireGuard public key, as "wg pubkey" prints it: 44 characters that end in "="',
    ),
    required: 'Give what "wg pubkey" prints, or let hiveforge vpn add make the peer.',
    http: true,
  },
  /**
   * From 10.13.13.2 to 10.13.13.254.
   * @default derived from `name`
   */
  address: { schema: peerAddressField, filled: true, http: true },
} satisfies Keys;

export const VPN = {
  /**
   * Who may connect. A change reruns services, and drops no other peer.
   * @default none
   */
  peers: { items: PEER, filled: true, http: true },
} satisfies Keys;

export const TENANT = {
  /** The customer's name, as free text. Unless `slug` is set, a change that gives another slug makes another tenant. */
  name: {
    schema: matching(
      text.transform((value) => value.replace(/\s+/g, " ").normalize("NFC")),
      /^\P{Cc}{1,1000}$/u,
      "from 1 to 1000 characters of text, with no control characters",
    ),
    required: "Give the customer's name, such as Acme Training, here or with --name.",
    http: true,
    form: { group: "Tenant", label: "Name" },
  },
  /**
   * The DNS label, with single hyphens, that identifies the tenant. Another slug is another tenant, with servers of its own.
   * @default from `name`
   */
  slug: {
    schema: dnsLabel,
    filled: true,
    http: true,
    form: {
      group: "Tenant",
      label: "Slug",
      placeholder: "Made from the name",
      hint: "The tenant is served at SLUG.BASE.",
    },
  },
  /** The domain that the tenant lives under, at or below a Cloudflare zone. A change moves DNS and reruns services and tls. */
  baseDomain: {
    schema: domain,
    required: "Give the domain that tenants live under, such as ctfhive.us, here or with --base-domain.",
    http: true,
    form: { group: "Tenant", label: "Base domain", hint: "At or below one of your Cloudflare zones." },
  },
  /**
   * A tag on the servers, and `TIER` for the app. A change reruns services.
   * @default "standard"
   */
  tier: {
    schema: oneOf(["solo", "standard", "pro"]).default("standard"),
    http: true,
    form: { group: "Tenant", label: "Tier", hint: "A tag. The servers below decide the cost." },
  },
  /**
   * The contact for the certificate authority, and the default app's admin. A change reruns services and tls.
   * @default `ops@` and the base domain
   */
  adminEmail: { schema: email, filled: true, http: true },
  /**
   * The operator's public keys: their text, a file's path, or a list of either. Each is ed25519, ECDSA or RSA of 2048
   * bits or more, with no options. Required, except in a dry run or the lab. A change reruns hardening.
   * @default $HIVEFORGE_AUTHORIZED_KEY
   */
  authorizedKey: {
    input: z.union([z.string(), z.array(z.string())]),
    output: z.array(z.string()),
    filled: true,
    http: { note: "The text of public keys. The default is the service's $HIVEFORGE_AUTHORIZED_KEY" },
    form: {
      group: "Tenant",
      label: "SSH public keys",
      kind: "lines",
      placeholder: "The service's HIVEFORGE_AUTHORIZED_KEY",
    },
  },
  /**
   * Where sshd ends up: not 80, 443, 2019, 5000, 8000, 51820, a TCP port in `openPorts`, or 5432 beside the `db` profile.
   * A change reruns hardening, which keeps the old port until the new one is proven.
   * @default 22
   */
  sshPort: { schema: port.default(22), http: true },
  /**
   * 16 characters or more; the app derives teams' flags from it. A change reruns services.
   * @default generated once
   */
  serverSecret: {
    schema: matching(
      exactText,
      /^[\s\S]{16}/u,
      "16 characters or more. Lengthen it, or remove it to have one generated",
    ),
    secret: true,
    http: true,
  },
  /**
   * The registry's login name: up to 64 letters, digits, `_`, `.` or `-`. A change reruns services.
   * @default "forge"
   */
  registryUser: {
    schema: matching(
      text,
      /^[A-Za-z0-9][\w.-]{0,63}$/,
      'up to 64 letters, digits, "_", "." or "-", such as forge',
    ).default("forge"),
    http: true,
  },
  /**
   * The registry's password, from 8 characters to 72 bytes, on one line. A change reruns services.
   * @default generated once
   */
  registryPassword: {
    schema: password.refine(
      (value) => [...value].length >= 8 && Buffer.byteLength(value) <= MAX_PASSWORD_BYTES,
      `must be from 8 characters to ${MAX_PASSWORD_BYTES} bytes. Change it, or remove it to have one generated.`,
    ),
    secret: true,
    http: true,
  },
  /**
   * How long the phases may take once the servers are ready. A change reruns nothing.
   * @default 300
   */
  wallClockCapSeconds: { schema: wholeNumber(60, 1800).default(300), http: true },
  /**
   * The servers, in any order. Adding or removing one replaces no other. Removing one needs `--allow-replace`.
   * @default one all-in-one server on Linode
   */
  servers: { items: SERVER, filled: true, http: true },
  /**
   * What runs at `https://SLUG.BASE`.
   * @default CTFd
   */
  app: { keys: APP, filled: true, http: true },
  /**
   * How certificates are obtained.
   * @default from Let's Encrypt, with no wildcard
   */
  tls: { keys: TLS, filled: true, http: true },
  /**
   * Who makes the DNS records. With `manual` you are told which to make. A change adds or removes hiveforge's records.
   * @default "cloudflare"
   */
  dns: { schema: oneOf(["cloudflare", "manual"]).default("cloudflare"), http: { mustBe: "cloudflare" } },
  /**
   * Up to 20 of the customer's own domains, at which the app answers too. Each waits until its DNS points here, and no
   * two tenants may have the same. A change reruns tls.
   * @default none
   */
  domains: { input: z.union([z.string(), z.array(z.string())]), output: z.array(z.string()), http: true },
  /**
   * Makes the first of `domains` the app's `SITE_URL`, also while that domain is waiting. A change reruns services.
   * @default false
   */
  siteUrlFromDomain: { schema: boolean, http: true },
  /** The WireGuard VPN. */
  vpn: { keys: VPN, filled: true, http: true },
  /**
   * Refuse to destroy or replace a server. A change reruns nothing.
   * @default false
   */
  protect: {
    schema: boolean.default(false),
    http: true,
    form: { group: "Lifetime", label: "Protect it from being destroyed" },
  },
  /**
   * When a control plane tears the tenant down: a time, or a date, which means its start. With no offset it is in UTC.
   * A new or changed one cannot be in the past. A change reruns nothing.
   * @default never
   */
  expiresAt: {
    schema: moment,
    http: { note: "When the tenant is torn down, such as 2030-01-31T12:00:00Z" },
    form: {
      group: "Lifetime",
      label: "Expires on",
      kind: "date",
      hint: "It is backed up and torn down at the start of that day, in UTC.",
    },
  },
  /**
   * With `required`, a server is added, replaced or adopted only while an enrollment window is open, and a new one is
   * pinned by the host key that it reports. A change reruns only the health check; going back to `off` needs a window.
   * @default "off"
   */
  enrollment: {
    // Tools that read YAML 1.1 turn a bare `off` into false.
    schema: z.preprocess((value) => (value === false ? "off" : value), oneOf(["off", "required"])).default("off"),
    http: { mustBe: "off" },
  },
  /** The path of a base file, whose keys this spec starts from. Mappings are merged, and a list is replaced whole. */
  extends: { input: z.string() },
  /** The keys of the base file to leave out, such as `expiresAt` or `app.env.THEME`. */
  unset: { input: z.array(z.string()) },
} satisfies Keys;
