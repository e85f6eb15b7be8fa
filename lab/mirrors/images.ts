import { existsSync, readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { capture, run } from "../../core/process";
import { applyFault, type Faults } from "../clouds/faults";
import { DOCKER_HUB_HOST } from "../network/addresses";
import { fingerprint } from "../paths";
import { cachedFolder } from "../system/folders";
import { type Handler, reply, sendFile } from "../system/http";
import type { Part } from "../types";
import type { Uplink } from "./apt";
import { extractPackages } from "./bootstrap";
import { databaseImages } from "./database-images";
import { type ImageRecipe, buildImage, digestOf, standInImages } from "./stand-in-images";

const REQUEST = /^\/v2\/([a-z0-9][a-z0-9._/-]*)\/(manifests|blobs)\/(sha256:[0-9a-f]{64}|\w[\w.-]*)$/;

const HUB_LIMIT = "You have reached your unauthenticated pull rate limit. https://www.docker.com/increase-rate-limit";

export interface ImageSource {
  parts: Part[];
  /** The folder that holds an image, if there is one by that name. */
  find(host: string, repository: string, reference: string): Promise<string | undefined>;
}

/** The public images, each copied to the cache when it is first pulled; `undefined` if they cannot be reached. */
export async function realImages(cache: string, uplink: Uplink): Promise<ImageSource | undefined> {
  const probe = await capture(uplink(["skopeo", "--command-timeout=10s", "inspect", "--raw", "docker://busybox"]));
  if (probe.code !== 0) return undefined;
  return {
    parts: [{ name: "container images", kind: "real", detail: "copied to the cache on the first pull" }],
    find(host, repository, reference) {
      const image = `${host === DOCKER_HUB_HOST ? "" : `${host}/`}${repository}${reference.includes(":") ? "@" : ":"}${reference}`;
      return cachedFolder(join(cache, "images", `real-${fingerprint(image)}`), async (draft) => {
        await run(uplink(["skopeo", "copy", "--quiet", `docker://${image}`, `dir:${draft}`]));
      });
    },
  };
}

export async function builtImages(cache: string, tools: string): Promise<ImageSource> {
  const [standIns, databases] = [standInImages(), databaseImages()];
  const build = async (image: ImageRecipe): Promise<string> =>
    buildImage(image, image.packages ? await extractPackages(cache, image.packages) : tools, cache);
  // The databases are large and few tenants have one, so they wait for their first pull.
  await Promise.all(standIns.map(build));
  const part =
    (kind: Part["kind"]) =>
    ({ repository, detail }: ImageRecipe) => ({ name: `image ${repository}`, kind, detail });
  return {
    parts: [...standIns.map(part("stand-in")), ...databases.map(part("real"))],
    async find(host, repository, tag) {
      const image = [...standIns, ...databases]
        .filter(({ alsoOn }) => host === DOCKER_HUB_HOST || alsoOn === host)
        .find((each) => each.repository === repository && each.tags.test(tag));
      return image && build(image);
    },
  };
}

/** Docker Hub and ghcr.io, with the half of the registry protocol that a pull needs. */
export function publicRegistries(source: ImageSource, faults: Faults): Handler {
  // A pull asks for a tag first, and then for the manifest and its blobs by their digests.
  const byDigest = new Map<string, string>();

  const sendManifest = async (
    response: ServerResponse,
    host: string,
    repository: string,
    reference: string,
  ): Promise<void> => {
    const folder = byDigest.get(reference) ?? (await source.find(host, repository, reference));
    if (!folder) return refuse(response, 404, "MANIFEST_UNKNOWN", `the lab has no image ${repository}:${reference}`);
    const manifest = readFileSync(join(folder, "manifest.json"));
    const { mediaType = "application/vnd.oci.image.manifest.v1+json" } = JSON.parse(manifest.toString());
    byDigest.set(digestOf(manifest), folder);
    reply(response, 200, manifest.toString(), {
      "content-type": mediaType,
      "docker-content-digest": digestOf(manifest),
    });
  };

  const sendBlob = async (response: ServerResponse, digest: string): Promise<void> => {
    const file = [...byDigest.values()].map((folder) => join(folder, digest.replace("sha256:", ""))).find(existsSync);
    if (!file) return refuse(response, 404, "BLOB_UNKNOWN", "blob unknown to registry");
    await sendFile(response, file, { "content-type": "application/octet-stream", "docker-content-digest": digest });
  };

  return async ({ method = "GET", url: path = "", headers: { host = "" } }, response) => {
    response.setHeader("docker-distribution-api-version", "registry/2.0");
    const route = path.replace(/\?.*/, "");
    if (route === "/v2/") return reply(response, 200, "{}", { "content-type": "application/json" });
    const [, repository, kind, reference] = REQUEST.exec(route) ?? [];
    if (!repository || !reference || !["GET", "HEAD"].includes(method)) {
      return refuse(response, 404, "UNSUPPORTED", "the lab's registries serve pulls only");
    }
    const errorBody = (status: number, message: string): unknown => {
      const limit = { code: "TOOMANYREQUESTS", message: host === DOCKER_HUB_HOST ? HUB_LIMIT : message };
      return { errors: [status === 429 ? limit : { code: "UNAVAILABLE", message }] };
    };
    if (await applyFault(faults.take("images", { method, path: host + path }), response, errorBody)) return;
    await (kind === "blobs" ? sendBlob(response, reference) : sendManifest(response, host, repository, reference));
  };
}

function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  reply(response, status, JSON.stringify({ errors: [{ code, message }] }), { "content-type": "application/json" });
}
