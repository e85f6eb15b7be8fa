import { X509Certificate } from "node:crypto";
import { z } from "zod";
import { unlessThrows } from "../../core/errors";

export const MAX_STORES = 32;
export const MAX_WINDOW_SECONDS = 7 * 24 * 3600;
export const NAME = /^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$/;

const name = z.string().regex(NAME);
const digest = z.string().regex(/^[0-9a-f]{64}$/);
const seconds = z.int().min(1).max(MAX_WINDOW_SECONDS);
const certificate = z.string().refine((pem) => unlessThrows(() => new X509Certificate(pem).toString()) === pem);

const admin = z.strictObject({
  name,
  /** PEM. Its key signs, and makes its holder an admin. */
  certificate,
  encryptionCertificate: certificate,
  /** The key to the release, which only the key of `encryptionCertificate` unwraps. */
  wrappedKey: z.base64(),
});

const policy = z.strictObject({
  /** `token`: a window closes when the token is pulled. `timed`: it serves out its time, and mints no more. */
  serve: z.enum(["token", "timed"]),
  /** The longest that a window stays open. */
  windowSeconds: seconds,
  cloudTokenSeconds: seconds,
  /** Who signs generations. */
  signing: z.enum(["build", "provisioner"]),
  /** PEM: the keys with which the organisation's builds sign images. */
  buildCertificates: z.array(certificate),
});

const storage = z.strictObject({
  /** How many of the stores suffice. */
  needed: z.int().min(1),
  /** Absolute folders and `s3:` addresses, in the order of their shards. */
  stores: z.array(z.string()).min(1).max(MAX_STORES),
});

/** A part of a release: its size when encrypted, and the digest of each store's shard. */
const sealed = z.strictObject({ bytes: z.int().min(1), shards: z.array(digest) });

/** The gateway's code, the CA's key and the images, as published at once under one key. */
const release = z.strictObject({
  /** The revision that published it, a hyphen, and random digits. */
  id: z.string().regex(/^\d+-[0-9a-f]{16}$/),
  parts: z.array(sealed).min(1),
});

export const recordSchema = z.strictObject({
  name,
  /** Counts from 1. */
  revision: z.int().min(1),
  /** The digest of the revision before, or random in the first. */
  previous: digest,
  at: z.iso.datetime(),
  caCertificate: certificate,
  admins: z.array(admin).min(1),
  policy,
  storage,
  release,
});

export type Admin = z.infer<typeof admin>;
export type Policy = z.infer<typeof policy>;
export type Storage = z.infer<typeof storage>;
export type Release = z.infer<typeof release>;
export type OrganisationRecord = z.infer<typeof recordSchema>;

export interface Revision {
  record: OrganisationRecord;
  /** Base64, by an admin of the revision before. The first revision is signed by the CA. */
  signature: string;
}

/** The newest record of a chain whose signatures have been checked. It holds no secret. */
export interface Organisation extends OrganisationRecord {
  /** The digest of the first revision. Whoever pins it can check every later one. */
  id: string;
  revisions: readonly Revision[];
}

export const DEFAULT_POLICY: Policy = {
  serve: "token",
  windowSeconds: 3600,
  cloudTokenSeconds: 600,
  signing: "build",
  buildCertificates: [],
};
