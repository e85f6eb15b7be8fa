import type { Image } from "../boot/images";
import type { ImageSource, ServedImage } from "../boot/served";
import { nodeBySecret } from "../state/read";
import type { NodeRecord } from "../state/records";
import type { NodeStore } from "../state/store";
import { sourceOf } from "./admission";
import { RequestRefusedError } from "./message";

/** Limits on concurrent downloads. Slow ones must not take every connection, and one source must not take them all. */
const DOWNLOADS = { anonymous: 256, eachSource: 64, eachNode: 4 };

/** The node whose secret an Authorization header bears. */
export function nodeBearing(folder: string, authorization = ""): NodeRecord {
  const node = nodeBySecret(folder, authorization.replace(/^Bearer /, ""));
  if (!node) throw new RequestRefusedError("not the secret of a pending or confirmed node");
  return node;
}

/** Anyone may have a preboot, as by PXE. A generation is for a pending or confirmed node. */
export class ImageDownloads {
  // Opening an image hashes all of it. Anonymous callers have a queue of their own, so they delay no node.
  readonly #queues = { anonymous: Promise.resolve<unknown>(undefined), nodes: Promise.resolve<unknown>(undefined) };
  readonly #downloads = new Map<string, number>();

  constructor(
    private readonly source: ImageSource | undefined,
    private readonly store: NodeStore,
  ) {}

  list(authorization: string | undefined): string {
    return this.#visibleTo(this.#caller(authorization))
      .map(({ kind, name, digest }) => `${kind} ${name} ${digest}\n`)
      .join("");
  }

  async open(wanted: string, authorization: string | undefined, from: string): Promise<ServedImage> {
    const node = this.#caller(authorization);
    const listed = this.#visibleTo(node).find(({ name, digest }) => [name, digest].includes(wanted));
    if (!listed) throw new RequestRefusedError("no such image for this caller");
    const release = this.#reserve(
      node
        ? { [`node ${node}`]: DOWNLOADS.eachNode }
        : { anonymous: DOWNLOADS.anonymous, [`source ${sourceOf(from)}`]: DOWNLOADS.eachSource },
    );
    const queue = node ? "nodes" : "anonymous";
    const opening = this.#queues[queue].then(() => this.source?.open(listed.digest));
    this.#queues[queue] = opening.then((image) => (image ? image.stream.once("close", release) : release()), release);
    const image = await opening;
    if (!image) throw new RequestRefusedError(`the image ${listed.name} has been altered`);
    try {
      if (node) await this.store.record("image-served", { node, image: listed.name, digest: image.digest });
      return image;
    } catch (error) {
      image.stream.destroy();
      throw error;
    }
  }

  /** Counts a download against each group's limit. Returns the function that releases it. */
  #reserve(places: Record<string, number>): () => void {
    const taken = (group: string): number => this.#downloads.get(group) ?? 0;
    const count = (change: number): void => {
      for (const group of Object.keys(places)) {
        this.#downloads.set(group, taken(group) + change);
        if (taken(group) === 0) this.#downloads.delete(group);
      }
    };
    if (Object.entries(places).some(([group, all]) => taken(group) >= all)) {
      throw new Error("too many downloads at once");
    }
    count(1);
    return () => count(-1);
  }

  /** The node's name, or nothing for an anonymous caller. */
  #caller(authorization: string | undefined): string | undefined {
    return authorization === undefined ? undefined : nodeBearing(this.store.folder, authorization).name;
  }

  #visibleTo(node: string | undefined): Image[] {
    return this.source?.list().filter(({ kind }) => node || kind === "preboot") ?? [];
  }
}
