// Apps to release, and ways to ask a guest what it runs.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { DOCKER_HUB_HOST, HUB } from "../../lab/network/addresses";
import type { Release } from "../../tenants/releases";
import { run } from "./lab";
import { BASE, fromPeer, hiveforgeJson, onGuest, scratch } from "./tenants";

export const IMAGE = "ctfd/ctfd:3.8.7";

/** A service that runs a line of Python, and ends at SIGTERM with 0 as most servers do. */
export const python = (line: string, more: object = {}) => ({
  image: IMAGE,
  entrypoint: ["python3", "-uc", `import os, signal, sys, time; signal.signal(15, lambda *_: os._exit(0)); ${line}`],
  ...more,
});

export const idle = (more: object = {}) => python("time.sleep(1e6)", more);

/** By service, the container's id, state and number of restarts, and when it last started. */
export async function containersOn(address: string) {
  const script = "docker ps -aq -f label=com.docker.compose.project=forge-app | xargs docker inspect";
  const entries = JSON.parse(await onGuest(address, script)).map(
    // eslint-disable-next-line @typescript-eslint/no-explicit-any
    ({ Id, Config: { Labels }, State, RestartCount }: any) => [
      Labels["com.docker.compose.oneoff"] === "True" ? "temporary" : Labels["com.docker.compose.service"],
      { id: Id, state: State.Status, restarts: RestartCount, startedAt: State.StartedAt },
    ],
  );
  return Object.fromEntries(entries) as Record<
    string,
    { id: string; state: string; restarts: number; startedAt: string }
  >;
}

/** The `APP_VERSION` with which the site answers another machine. */
export const versionAt = async (slug: string) =>
  (await fromPeer("-f", `https://${slug}.${BASE}/`)).stdout.split(" ")[0];

export const releasesOf = async (slug: string) => (await hiveforgeJson<Release[]>(["releases", slug])).result;

/** An archive as `docker save` writes it, of the lab's image under another name and with `APP_VERSION` built in. */
export async function imageArchive(name: string, version: string, path = join(scratch(), "image.tar")) {
  const folder = scratch();
  const fetch = async (what: string, file: string) => {
    const url = `https://${DOCKER_HUB_HOST}/v2/ctfd/ctfd/${what}`;
    const resolve = `${DOCKER_HUB_HOST}:443:${HUB}`;
    const { code, stderr } = await run(["curl", "-fsS", "--resolve", resolve, "-o", join(folder, file), url]);
    expect(code, stderr).toBe(0);
    return file;
  };
  const read = (file: string) => JSON.parse(readFileSync(join(folder, file), "utf8"));
  const manifest = read(await fetch("manifests/3.8.7", "manifest.json"));
  const image = read(await fetch(`blobs/${manifest.config.digest}`, "config.json"));
  image.config.Env = [...(image.config.Env ?? []), `APP_VERSION=${version}`];
  const Config = `${createHash("sha256").update(JSON.stringify(image)).digest("hex")}.json`;
  writeFileSync(join(folder, Config), JSON.stringify(image));
  const Layers = [];
  for (const [index, { digest }] of manifest.layers.entries())
    Layers.push(await fetch(`blobs/${digest}`, `${index}.tar`));
  writeFileSync(join(folder, "manifest.json"), JSON.stringify([{ Config, RepoTags: [name], Layers }]));
  expect((await run(["tar", "-cf", path, "-C", folder, "manifest.json", Config, ...Layers])).code).toBe(0);
  return path;
}
