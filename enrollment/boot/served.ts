/** The images that passed the signing policy, as any process of the window reads them. */
import { createHash } from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { hasCode } from "../../core/errors";
import { readIfPresent } from "../../core/files";
import { fileNameOf, type Image, parseImageList } from "./images";

export const SERVED_FILE = "served.json";

export interface ServedImage extends Image {
  /** To be read to its end, or destroyed. */
  stream: Readable;
}

export interface ImageSource {
  list(): Image[];
  /** Undefined for an image that is unknown, fails the policy or has changed since it was verified. */
  open(nameOrDigest: string): Promise<ServedImage | undefined>;
}

/** @param folder An open catalogue's folder. An image approved later shows at once. */
export function servedImages(folder: string): ImageSource {
  const list = (): Image[] => {
    const text = readIfPresent(join(folder, SERVED_FILE));
    return text === undefined ? [] : parseImageList(text, SERVED_FILE);
  };
  return {
    list,
    async open(wanted) {
      const image = list().find(({ name, digest }) => name === wanted || digest === wanted);
      const file = image && (await openIntact(folder, image));
      return file && { ...image, stream: file.createReadStream({ start: 0, end: image.size - 1 }) };
    },
  };
}

/** An image's file, if it has the image's digest. */
export async function openIntact(folder: string, image: Image): Promise<FileHandle | undefined> {
  const file = await open(join(folder, fileNameOf(image))).catch((error: unknown) =>
    hasCode(error, "ENOENT") ? undefined : Promise.reject(error),
  );
  let intact = false;
  try {
    intact = file !== undefined && (await digestOfFile(file)) === image.digest;
    return intact ? file : undefined;
  } finally {
    if (!intact) await file?.close();
  }
}

export async function digestOfFile(file: FileHandle): Promise<string> {
  const hash = createHash("sha256");
  const buffer = Buffer.allocUnsafe(2 ** 18);
  for (let position = 0; ;) {
    const { bytesRead } = await file.read({ buffer, position });
    if (bytesRead === 0) return hash.digest("hex");
    hash.update(buffer.subarray(0, bytesRead));
    position += bytesRead;
  }
}
