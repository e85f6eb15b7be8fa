// The lab's background process. `launch.ts` starts it in new network and mount namespaces.
import { existsSync } from "node:fs";
import { messageOf } from "../../core/errors";
import { makeFolder } from "../../core/files";
import { pathsOf } from "../paths";
import { Cgroup } from "../system/cgroup";
import type { Archives } from "../system/packages";
import { HOST_NETWORK_FD, type Report } from "./launch";
import { startServices } from "./services";

const paths = pathsOf(process.env);

function report(message: Report): void {
  // Whoever started the lab may have been interrupted since.
  process.send?.(message, undefined, undefined, () => undefined);
}

function uplink(argv: string[]): string[] {
  return ["nsenter", `--net=/proc/${process.pid}/fd/${HOST_NETWORK_FD}`, ...argv];
}

function endLab(): void {
  Cgroup.named(paths.cgroup).kill();
}

async function main(archives: Archives): Promise<void> {
  // Guests' files get the usual modes, whatever the mask of the shell that started the lab.
  process.umask(0o022);
  makeFolder("/run/systemd");
  // Nobody would ever use a lab whose start was interrupted.
  process.once("disconnect", endLab);
  const state = await startServices(process.env, archives, uplink, (line) => report({ line }));
  process.off("disconnect", endLab);
  report({ state });
}

// With its folder deleted, nobody could reach the lab again.
setInterval(() => {
  if (!existsSync(paths.run)) endLab();
}, 2000);

process.once("message", (archives: Archives) => {
  main(archives).catch((error: unknown) => {
    console.error(error);
    report({ error: messageOf(error) });
  });
});
