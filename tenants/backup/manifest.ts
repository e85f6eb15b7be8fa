/** What makes a set of archives a backup. This is a stored format: later releases must go on reading version 1. */
import { z } from "zod";
import { parseObject } from "../../core/data";
import { InputError } from "../../core/errors";
import { KINDS } from "../../host/backup/places";
import { readPeers } from "../../spec/peers";
import { Reader } from "../../spec/reader";

export const MANIFEST_FILE = "manifest.json";
const VERSION = 1;

const secret = z.string().min(1);
const sha256 = z.string().regex(/^[0-9a-f]{64}$/);

const partSchema = z.object({
  kind: z.enum(KINDS),
  name: z.string(),
  /** The archive's name in its snapshot. */
  file: z.string().regex(/^\w[\w.-]*$/),
  bytes: z.int().min(0),
  sha256,
  /** Its server no longer ran the service that wrote it. */
  isFormer: z.boolean().optional(),
  /** As in `Place`. A path is empty or starts with "/", and stays below the archive's top. */
  travelled: z.record(z.string().regex(/^(\/(?!\.\.(\/|$))[^/\n]+)*$/), sha256).optional(),
});

/** Held to the spec's rules, since they go into a server's configuration. */
const peersSchema = z
  .array(z.object({ name: z.string(), publicKey: z.string(), address: z.string() }))
  .refine((peers) => {
    const reader = new Reader(process.cwd(), {});
    readPeers(peers, reader);
    return reader.problems.length === 0;
  });

const manifestSchema = z.object({
  version: z.literal(VERSION),
  /** Every snapshot of this backup has it in a tag. Unlike their ids, it survives `restic copy`. */
  set: z.string().regex(/^[0-9a-f]+$/),
  slug: z.string(),
  /** Tells a tenant from one that was built again under its slug. The first release did not write it. */
  tenantId: z.string().optional(),
  domain: z.string(),
  time: z.string(),
  /** As the tenant used them, whether generated or given in its spec. */
  secrets: z.object({ serverSecret: secret, registryPassword: secret, appSecretKey: secret, adminPassword: secret }),
  /** Those of `vpn add`. The spec has the others. */
  peers: peersSchema.optional(),
  /** The public halves of the VPN keys that had been rotated by then. */
  retiredVpnKeys: z.array(z.base64().length(44)).optional(),
  servers: z.array(
    z.object({
      label: z.string(),
      /** The public key, by which a server is told from its replacement. The first release did not write it. */
      hostKey: z.string().optional(),
      services: z.array(z.enum(["vpn", "registry", "app"])),
      parts: z.array(partSchema),
      leftOut: z.array(z.object({ name: z.string(), reason: z.string() })),
    }),
  ),
});

export type Manifest = z.infer<typeof manifestSchema>;
export type StoredServer = Manifest["servers"][number];
export type StoredPart = z.infer<typeof partSchema>;

export function formatManifest(manifest: Omit<Manifest, "version">): string {
  return `${JSON.stringify({ version: VERSION, ...manifest }, null, 2)}\n`;
}

/** Its errors quote nothing, since the text holds secrets. */
export function parseManifest(text: string, id: string): Manifest {
  const data = parseObject(text);
  if (typeof data?.version === "number" && data.version > VERSION) {
    throw InputError.at("--snapshot", `Backup ${id} has format ${data.version}. Upgrade hiveforge to restore it.`);
  }
  const parsed = manifestSchema.safeParse(data);
  if (parsed.success) return parsed.data;
  throw InputError.at("--snapshot", `The manifest of backup ${id} cannot be read. Choose another backup.`);
}
