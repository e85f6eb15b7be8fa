import { once } from "node:events";
import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { makeFolder } from "../../core/files";
import { capture } from "../../core/process";
import { APT_PORT, HUB } from "../network/addresses";
import { guarded, reply, sendFile } from "../system/http";
import type { Archives } from "../system/packages";

const FILE = /^\/(debian|debian-security)\/((?:dists|pool)\/[\w.+~%/-]+)$/;
const NEVER_CHANGES = /^pool\/|\/by-hash\//;
const INDEX_LIFE_MS = 30 * 60_000;

/** Makes a command run on the host's network. The daemon's own has no way out. */
export type Uplink = (argv: string[]) => string[];

export function aptSources(suite: string): string[] {
  const mirror = `http://${HUB}:${APT_PORT}`;
  return [`deb ${mirror}/debian ${suite} main`, `deb ${mirror}/debian-security ${suite}-security main`];
}

/** Serves Debian's archives from a folder, fetching each file when it is first asked for. */
export async function serveAptCache(folder: string, archives: Archives, uplink: Uplink): Promise<void> {
  makeFolder(folder);
  const server = createServer(
    guarded(async (request, response) => {
      const [, archive, path] = FILE.exec(new URL(request.url ?? "", "http://lab").pathname) ?? [];
      if (!archive || !path) return reply(response, 404);
      const file = join(folder, encodeURIComponent(`${archive}/${path}`));
      const fresh =
        existsSync(file) && (NEVER_CHANGES.test(path) || Date.now() - statSync(file).mtimeMs < INDEX_LIFE_MS);
      if (!fresh) {
        const found = await download(`${archives[archive as keyof Archives]}/${path}`, file, uplink).catch(
          // An old index is better than none on a machine that is offline.
          (error: unknown) => existsSync(file) || Promise.reject(error),
        );
        if (!found) return reply(response, 404);
      }
      await sendFile(response, file, {});
    }),
  );
  // apt keeps its connection while it unpacks, and does not expect to find it closed.
  server.keepAliveTimeout = 10 * 60_000;
  await once(server.listen(APT_PORT, HUB), "listening");
}

/** By curl, which knows the host's proxy and certificate settings. False if there is no such file. */
async function download(url: string, file: string, uplink: Uplink): Promise<boolean> {
  const draft = join(file, "..", `${randomUUID()}.draft`);
  const timeout = ["--retry", "3", "--connect-timeout", "10", "--speed-limit", "1", "--speed-time", "30"];
  const curl = ["curl", "-fsSL", ...timeout, "--write-out", "%{http_code}", "--output", draft, "--url", url];
  try {
    const { code, stdout, stderr } = await capture(uplink(curl));
    if (stdout === "404") return false;
    if (code !== 0) throw new Error(`The Debian mirror failed: ${stderr.trim()}`);
    renameSync(draft, file);
    return true;
  } finally {
    rmSync(draft, { force: true });
  }
}
