import { build } from "esbuild";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import {
  CATALOGUE_FILE,
  type Image,
  type ImageFile,
  fileNameOf,
  formatImageList,
  packImages,
  parseImageList,
} from "../boot/images";
import { CONTENTS } from "../organisation/contents";
import type { Files } from "../shards/archive";

/** A release is held in memory a few times over, and a window keeps it on a tmpfs. */
const MAX_IMAGES_BYTES = 2 ** 30;

export interface ImageChanges {
  /** Each takes the place of any image of its name. */
  add?: readonly ImageFile[];
  remove?: readonly string[];
}

/** `files` with this hiveforge's gateway. The bundle is made in memory, so it is never in the clear on a disk. */
export async function withGateway(files: Files, version: string): Promise<Files> {
  const { outputFiles } = await build({
    entryPoints: [join(__dirname, "../gateway/main.js")],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    target: "node20",
    // It is native, and is loaded only to read private keys, which the gateway never does.
    external: ["ssh2"],
    minifyWhitespace: true,
    logLevel: "silent",
  });
  const bundle = Buffer.concat(outputFiles.map(({ contents }) => contents));
  return new Map([...files, [CONTENTS.gateway, bundle], [CONTENTS.version, Buffer.from(version)]]);
}

export function imagesIn(files: Files, folder = `${CONTENTS.images}/`): Image[] {
  const list = files.get(folder + CATALOGUE_FILE);
  return list ? parseImageList(list.toString(), CATALOGUE_FILE) : [];
}

/** Reads the new images at once, so that a wrong path shows before the PIN is asked for. */
export function changeOfImages({ add = [], remove = [] }: ImageChanges): (files: Files) => Files {
  const packed = packImages(add);
  const added = imagesIn(packed, "");
  const folder = `${CONTENTS.images}/`;
  return (files) => {
    const published = imagesIn(files);
    const unknown = remove.find((name) => !published.some((image) => image.name === name));
    if (unknown !== undefined) {
      const names = published.map(({ name }) => name).join(", ") || "none";
      throw InputError.at("--remove", `no image is called ${JSON.stringify(unknown)}. Published: ${names}.`);
    }
    const going = [...remove, ...added.map(({ name }) => name)];
    const images = [...published.filter(({ name }) => !going.includes(name)), ...added];
    if (images.reduce((sum, { size }) => sum + size, 0) > MAX_IMAGES_BYTES) {
      throw InputError.at("images", "together they are over the limit of 1 GiB. Drop an old one with --remove.");
    }
    const changed = new Map([...files].filter(([name]) => !name.startsWith(folder)));
    for (const name of images.map(fileNameOf)) {
      const bytes = packed.get(name) ?? files.get(folder + name);
      if (bytes) changed.set(folder + name, bytes);
    }
    return changed.set(folder + CATALOGUE_FILE, Buffer.from(formatImageList(images)));
  };
}
