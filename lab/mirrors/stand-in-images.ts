import { chmodSync, copyFileSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { sha256Hex } from "../../core/digest";
import { makeFolder } from "../../core/files";
import { run } from "../../core/process";
import { fingerprint } from "../paths";
import { writeFiles } from "../system/files";
import { cachedFolder, removeTree } from "../system/folders";

const MEDIA = "application/vnd.oci.image";

export interface ImageRecipe {
  /** Its name on Docker Hub. */
  repository: string;
  /** Another registry to which its makers push it. */
  alsoOn?: string;
  tags: RegExp;
  detail: string;
  /** The Debian packages to take from, with busybox-static among them. @default the lab's tools */
  packages?: string[];
  /** Patterns for what to take from the unpacked tools. Every image has busybox besides. */
  take: string[];
  /** Those in usr/local/bin are executable. */
  files: Record<string, string>;
  /** Empty folders, which belong to the image's user. */
  folders: string[];
  config: { User?: string; Env?: string[] } & Record<string, unknown>;
}

export const LIBC = ["lib*/ld-linux*", "lib/*-linux-*/ld-linux*", "lib/*-linux-*/libc.so*"];

export function standInImages(): ImageRecipe[] {
  return [
    {
      repository: "library/busybox",
      tags: /^latest$/,
      detail: "Debian's static busybox",
      take: [],
      files: {},
      folders: [],
      config: { Cmd: ["sh"] },
    },
    {
      repository: "distribution/distribution",
      alsoOn: "ghcr.io",
      tags: /^3$/,
      detail: "Debian's build of the registry, version 2.8",
      take: [...LIBC, "usr/bin/docker-registry"],
      files: {
        "etc/distribution/config.yml": JSON.stringify({
          version: "0.1",
          storage: { filesystem: { rootdirectory: "/var/lib/registry" }, delete: { enabled: true } },
          http: { addr: ":5000" },
        }),
      },
      folders: ["var/lib/registry"],
      config: {
        Entrypoint: ["docker-registry"],
        Cmd: ["serve", "/etc/distribution/config.yml"],
        ExposedPorts: { "5000/tcp": {} },
        Volumes: { "/var/lib/registry": {} },
      },
    },
    {
      repository: "ctfd/ctfd",
      alsoOn: "ghcr.io",
      tags: /^3\.8\.\d+$/,
      detail: "a small web app with CTFd's set-up, login and health check",
      take: [
        ...LIBC,
        "lib/*-linux-*/lib[mz].so*",
        "lib/*-linux-*/libexpat.so*",
        "usr/lib/*-linux-*/libsqlite3.so*",
        "usr/bin/python3*",
        "usr/lib/python3.*",
      ],
      files: { "opt/CTFd/app.py": readFileSync(join(__dirname, "ctfd.py"), "utf8") },
      folders: ["var/uploads", "var/log/CTFd"],
      config: {
        User: "1001",
        WorkingDir: "/opt/CTFd",
        Entrypoint: ["python3", "/opt/CTFd/app.py"],
        ExposedPorts: { "8000/tcp": {} },
      },
    },
  ];
}

/** Returns a folder of `manifest.json` and blobs named by their hash, which is also how skopeo stores an image. */
export function buildImage(image: ImageRecipe, tools: string, cache: string): Promise<string> {
  const name = `${basename(image.repository)}-${fingerprint([image, basename(tools)])}`;
  return cachedFolder(join(cache, "images", name), async (folder) => {
    const root = join(folder, "root");
    await assemble(image, tools, root);
    const tar = join(folder, "layer.tar");
    await run(["tar", "--create", "--numeric-owner", "--file", tar, "--directory", root, "."]);
    await removeTree(root);
    const layer = await storeBlob(tar, `${MEDIA}.layer.v1.tar`);

    const settings = {
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      os: "linux",
      config: { Env: ["PATH=/usr/bin:/bin", "LANG=C.UTF-8"], ...image.config },
      rootfs: { type: "layers", diff_ids: [layer.digest] },
    };
    writeFileSync(join(folder, "config.json"), JSON.stringify(settings));
    const config = await storeBlob(join(folder, "config.json"), `${MEDIA}.config.v1+json`);
    const manifest = { schemaVersion: 2, mediaType: `${MEDIA}.manifest.v1+json`, config, layers: [layer] };
    writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
  });
}

async function assemble(image: ImageRecipe, tools: string, root: string): Promise<void> {
  for (const folder of ["bin", "tmp", ...image.folders]) makeFolder(join(root, folder));
  const busybox = join(root, "bin/busybox");
  copyFileSync(join(tools, "bin/busybox"), busybox);
  for (const applet of (await run([busybox, "--list"])).trim().split("\n")) {
    if (applet !== "busybox") symlinkSync("busybox", join(root, "bin", applet));
  }
  if (image.take.length > 0)
    await run(["sh", "-c", `cp -a --parents ${image.take.join(" ")} "$0"`, root], { cwd: tools });
  writeFiles(root, { "etc/passwd": "root:x:0:0::/:/bin/sh\n", "etc/group": "root:x:0:\n", ...image.files });
  for (const path of Object.keys(image.files))
    if (path.startsWith("usr/local/bin/")) chmodSync(join(root, path), 0o755);
  await run(["chmod", "1777", "tmp"], { cwd: root });
  const owner = image.config.User;
  if (owner) await run(["chown", `${owner}:${owner}`, ...image.folders], { cwd: root });
}

export function digestOf(content: Buffer): string {
  return `sha256:${sha256Hex(content)}`;
}

async function storeBlob(
  path: string,
  mediaType: string,
): Promise<{ mediaType: string; digest: string; size: number }> {
  const content = await readFile(path);
  const digest = digestOf(content);
  renameSync(path, join(path, "..", digest.replace("sha256:", "")));
  return { mediaType, digest, size: content.length };
}
