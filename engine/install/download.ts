import { createHash } from "node:crypto";
import { createReadStream, mkdirSync, renameSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../core/errors";
import type { Environment } from "../../core/home";
import { run } from "../../core/process";
import { ENGINE_VERSION } from "./programs";
import { type Archive, releaseArchive } from "./release";
import { type Say, installOnce } from "./staging";

const DOWNLOAD_TIMEOUT_MS = 30 * 60_000;

/** Saves the archive, and throws unless it is the pinned one. */
async function fetchVerified({ url, algorithm, digest }: Archive, path: string): Promise<void> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
    if (!response.ok || !response.body) throw new Error(`it answers ${response.status}`);
    await writeFile(path, response.body);
  } catch (error) {
    throw new Error(`${url} could not be fetched: ${messageOf((error as Error).cause ?? error)}`);
  }
  const hash = createHash(algorithm);
  for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  const found = hash.digest("hex");
  if (found !== digest) throw new Error(`${url} has the ${algorithm} ${found}, not ${digest}, so it was discarded`);
}

/** Fills `root/bin` from Pulumi's release archive. Nothing is unpacked before its digest has matched. */
export async function download(root: string, env: Environment, say: Say): Promise<void> {
  const platform = `${process.platform}-${process.arch}`;
  const archive = releaseArchive(platform);
  if (!archive) throw new Error(`no checksum of Pulumi's release is pinned for ${platform}`);
  await installOnce(root, env, say, async (scratch) => {
    say(`Downloading Pulumi ${ENGINE_VERSION}.`);
    await fetchVerified(archive, join(scratch, "archive"));
    // Windows' own tar reads a zip file, and Git's, which may come first on the path, does not.
    const tar = process.platform === "win32" ? join(env.SystemRoot ?? "C:\\Windows", "System32", "tar.exe") : "tar";
    await run([tar, "-x", "--no-same-owner", "-f", "archive"], { cwd: scratch });
    const made = join(scratch, "engine");
    mkdirSync(made);
    renameSync(join(scratch, archive.programs), join(made, "bin"));
    return made;
  });
}
