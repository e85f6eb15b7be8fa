import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { cacheOf } from "../../core/home";
import { run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { cachedFolder } from "../../lab/system/folders";

/** conda-forge's rclone, which serves S3. Debian's is too old for that. */
export async function rclone() {
  const install = (draft: string) =>
    run(["micromamba", "create", "-qy", "-p", join(draft, "env"), "-c", "conda-forge", "rclone"]);
  const folder = await cachedFolder(join(cacheOf(process.env), "rclone"), async (draft) => void (await install(draft)));
  return join(folder, "env/bin/rclone");
}

/** Serves each folder in `root` as a bucket, on loopback, and checks signatures. It dies with this process. */
export async function startS3(root: string, keyId: string, secret: string) {
  const serve = [
    "serve",
    "s3",
    "--addr",
    "127.0.0.1:0",
    "--auth-key",
    `${keyId},${secret}`,
    "--dir-cache-time",
    "0s",
    root,
  ];
  const server = spawn("setpriv", ["--pdeathsig", "KILL", await rclone(), "--config", "", ...serve]);
  const ended = once(server, "close");
  let log = "";
  server.stderr.on("data", (text) => (log += text));
  const url = await waitFor("rclone to serve", 120, () => {
    if (server.exitCode !== null) throw new Error(log);
    return /(http:\/\/127\.0\.0\.1:\d+)\//.exec(log)?.[1];
  });
  return {
    url,
    async stop() {
      server.kill("SIGKILL");
      await ended;
    },
  };
}
