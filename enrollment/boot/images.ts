/** Boot images as they are published: each named by its digest, beside a list of them. */
import { readFileSync, statSync } from "node:fs";
import { z } from "zod";
import { parseObject } from "../../core/data";
import { sha256Hex } from "../../core/digest";
import { InputError, messageOf } from "../../core/errors";

export const CATALOGUE_FILE = "catalogue.json";
export const MAX_IMAGE_BYTES = 512 * 2 ** 20;

const NAME = /^[a-z\d][a-z\d._-]{0,62}$/;

export const imageForm = z.object({
  name: z.string().regex(NAME),
  kind: z.enum(["preboot", "generation"]),
  /** SHA-256, in hex. */
  digest: z.string().regex(/^[\da-f]{64}$/),
  size: z.int().positive().max(MAX_IMAGE_BYTES),
});

export type Image = z.infer<typeof imageForm>;

export interface ImageFile extends Pick<Image, "name" | "kind"> {
  path: string;
}

const listForm = z.object({ version: z.literal(1), images: z.array(imageForm) });

export function formatImageList(images: readonly Image[]): string {
  return `${JSON.stringify({ version: 1, images }, null, 2)}\n`;
}

export function parseImageList(text: string, path: string): Image[] {
  const images = listForm.safeParse(parseObject(text)).data?.images;
  if (images && new Set(images.map(({ name }) => name)).size === images.length) return images;
  throw new Error(`${path} is damaged, or from a newer hiveforge. Upgrade, or publish the images again.`);
}

export function fileNameOf({ digest }: Pick<Image, "digest">): string {
  return `${digest}.efi`;
}

/** The files to publish, by name. `openCatalogue` takes a folder of them. */
export function packImages(sources: readonly ImageFile[]): Map<string, Buffer> {
  const files = new Map<string, Buffer>();
  const images: Image[] = [];
  for (const { name, kind, path } of sources) {
    if (!NAME.test(name)) {
      const rule = 'Use up to 63 small letters, digits, ".", "_" and "-", starting with a letter or digit.';
      throw InputError.at(path, `cannot be published as ${JSON.stringify(name)}. ${rule}`);
    }
    if (images.some((image) => image.name === name)) {
      throw InputError.at(path, `is the second image called ${name}. Give each a name of its own.`);
    }
    const bytes = readEfiProgram(path);
    const image = { name, kind, digest: sha256Hex(bytes), size: bytes.length };
    images.push(image);
    files.set(fileNameOf(image), bytes);
  }
  return files.set(CATALOGUE_FILE, Buffer.from(formatImageList(images)));
}

function readEfiProgram(path: string): Buffer {
  let bytes: Buffer | undefined;
  try {
    const stats = statSync(path);
    if (stats.isFile() && stats.size <= MAX_IMAGE_BYTES) bytes = readFileSync(path);
  } catch (error) {
    throw InputError.at(path, `cannot be read (${messageOf(error)}).`);
  }
  if (!bytes) throw InputError.at(path, `must be a file of at most ${MAX_IMAGE_BYTES / 2 ** 20} MiB.`);
  if (isPortableExecutable(bytes)) return bytes;
  throw InputError.at(path, "is not an EFI program. Give a UKI, not a disk image or an archive.");
}

function isPortableExecutable(bytes: Buffer): boolean {
  if (bytes.length < 64 || bytes.toString("latin1", 0, 2) !== "MZ") return false;
  const header = bytes.readUInt32LE(60);
  return bytes.subarray(header, header + 4).toString("latin1") === "PE\0\0";
}
