import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A machine with an empty home, cache and path, to which a test adds programs written in shell. */
export function emptyMachine() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "hiveforge-engine-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const said: string[] = [];
  return {
    root,
    env: { HOME: root, PATH: join(root, "bin"), XDG_CACHE_HOME: join(root, "cache"), HIVEFORGE_NO_DOWNLOADS: "1" },
    said,
    say: (line: string) => void said.push(line),
    program(name: string, script = "") {
      const path = join(root, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o755 });
      return path;
    },
  };
}

/** An archive that is laid out like Pulumi's, on loopback and behind a redirect, as GitHub serves it. */
export async function servedRelease() {
  const { root, program } = emptyMachine();
  for (const name of ["pulumi", "pulumi-language-nodejs"]) program(`pulumi/${name}`, "echo released");
  const archive = execFileSync("tar", ["-cz", "pulumi"], { cwd: root });
  const server = createServer(({ url }, response) => {
    if (url === "/release") response.writeHead(302, { location: "/asset" }).end();
    else response.writeHead(url === "/asset" ? 200 : 404).end(archive);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/release`;
  return { url, algorithm: "sha256", digest: createHash("sha256").update(archive).digest("hex"), programs: "pulumi" };
}
