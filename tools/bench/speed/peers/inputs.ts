import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Secret } from "../../../../core/secret";
import { baselineOf } from "../../../../host/cloud-init/baseline";
import { firewallRules } from "../../../../host/firewall";
import { phasesOf, planPhase } from "../../../../host/phases";
import { imagesOf } from "../../../../host/phases/images";
import { filesOf } from "../../../../host/render";
import { shellText } from "../../../../host/shell";
import { writeFiles } from "../../../../lab/system/files";
import { hostOf } from "../../../../spec/hostnames";
import type { BenchTenant } from "../tenant";

const APPARMOR = "/sys/module/apparmor/parameters/enabled";

function ctfdSetup(): string {
  const program = /python3 -c '([^']+)'/.exec(shellText("ctfd"))?.[1];
  if (!program) throw new Error("host/shell/ctfd.sh no longer holds the program that sets CTFd up.");
  return program;
}

/**
 * Writes what a peer deploys, from hiveforge's own renderer: each file under `files/`, and the rest in `vars.json`.
 * Returns the path of the latter.
 */
export function writePeerInputs({ spec, plan, folder }: BenchTenant): string {
  const rendered = join(folder, "files");
  const files = phasesOf(plan.server).flatMap((name) => filesOf(planPhase(name, plan)));
  const texts = files.map(({ path, content }) => [
    path.slice(1),
    content instanceof Secret ? content.reveal() : content,
  ]);
  writeFiles(rendered, Object.fromEntries(texts));

  // Guests run on this machine's kernel.
  const hasAppArmor = existsSync(APPARMOR) && readFileSync(APPARMOR, "utf8").startsWith("Y");
  const variables = {
    rendered,
    packages: [...baselineOf(plan).packages, "docker-cli", ...(hasAppArmor ? ["apparmor"] : [])],
    images: imagesOf(spec, [plan.server]).containerImages,
    open_ports: [`${spec.sshPort}/tcp`, ...firewallRules(plan.server)],
    restart_policies: files.map(({ path }) => path).filter((path) => path.endsWith("/zz-forge-restart.conf")),
    app_host: hostOf(spec, plan.server, "app"),
    health_path: spec.app.healthPath,
    ctfd_setup: ctfdSetup(),
    registry_host: hostOf(spec, plan.server, "registry"),
    registry_user: spec.registryUser,
    registry_password: plan.secrets.registryPassword.reveal(),
  };
  const path = join(folder, "vars.json");
  writeFileSync(path, JSON.stringify(variables));
  return path;
}
