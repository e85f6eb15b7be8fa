/* A lab guest as a member, with Debian's own shell, curl, OpenSSL and systemd. The admin's machine is the lab's hub. */
import { spawn } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { joinScript } from "../../enrollment/agent/script";
import { mintCloudToken } from "../../enrollment/window/client";
import type { WindowStatus } from "../../enrollment/window/types";
import type { Suite } from "../../lab";
import { HUB } from "../../lab/network/addresses";
import { installPackages } from "../../lab/system/packages";
import { lab } from "../support/lab";
import { startSerf } from "../support/serf";
import { SoftToken, installSoftHsm, removeReaders } from "../support/softhsm";
import { onGuest } from "../support/tenants";
import { TUNNEL_PACKAGES } from "./gateway/network";
import { AGENT, scratch } from "./gateway/support";
import { nodeRecord } from "./node-records";
import { DIST, Workstation, removeWorkstations, succeeded } from "./window-support";

const PORTS = { gateway: 7461, guard: 7462, files: 7463 };
export const GATEWAY = `${HUB}:${PORTS.gateway}`;
/** Where the agent leaves itself for its timer. */
export const GUEST_AGENT = "/var/lib/hiveforge/node/agent";

/** An organisation with an open window, and a guest that has joined it as `web`. */
export async function joinedGuest(suite: Suite, dist = DIST) {
  await installSoftHsm();
  await installPackages(TUNNEL_PACKAGES, process.env, console.log);
  const wrapper = lab().command([]);
  const [{ ipv4 }, serf] = await Promise.all([
    lab().createMachine({ suite, hostname: "member" }),
    startSerf("workstation", { wrapper }),
  ]);
  onTestFinished(async () => {
    await Promise.all([lab().removeMachine(ipv4), removeWorkstations()]);
    await serf.stop();
    removeReaders();
  });
  const workstation = new Workstation(serf.env);
  Object.assign(workstation, { wrapper, dist });
  await workstation.found(new SoftToken("alice"));
  const flags = ["--advertise", GATEWAY, "--tunnel-range", "10.214.0.0/16", "--background", "--pin-stdin"];
  const open = async (at = workstation): Promise<WindowStatus> =>
    JSON.parse(succeeded(await at.enroll("open", ...flags, "--json")));
  const enroll = async (node: string, ...options: string[]) =>
    onGuest(ipv4, `sh <<'END'\n${joinScript(await mintCloudToken(workstation.env, { node }), options)}END`);
  await open();
  await enroll("web");
  expect(await nodeRecord(workstation.env, "web")).toMatchObject({ status: "confirmed", address: ipv4 });
  return { workstation, ipv4, open, enroll };
}

/** Runs a guard on the guest, which has no hiveforge, from this machine's Node.js and a bundle. */
async function followOnGuest(workstation: Workstation, guest: string, identity: string) {
  const files = scratch();
  symlinkSync(process.execPath, join(files, "node"));
  const options = {
    ...{ env: { HIVEFORGE_HOME: "/root/home" }, identity, listen: { host: "127.0.0.1", port: PORTS.guard } },
    ...{ follow: { node: "workstation", host: HUB, port: PORTS.guard }, followEveryMs: 200 },
  };
  const contents = `require("./enrollment/guard/guard").startGuard({ ...${JSON.stringify(options)}, warn: console.error })`;
  const outfile = join(files, "guard.cjs");
  await build({ stdin: { contents, resolveDir: DIST }, bundle: true, platform: "node", external: ["ssh2"], outfile });
  const serve = `http.createServer((q, s) => fs.createReadStream("." + q.url).pipe(s)).listen(${PORTS.files}, "${HUB}")`;
  const [file = "", ...args] = lab().command([process.execPath, "-e", serve]);
  const server = spawn(file, args, { cwd: files, stdio: "ignore" });
  onTestFinished(() => void server.kill());
  await onGuest(
    guest,
    `cd /root && mkdir -p home/enrollment
    echo ${readFileSync(workstation.record, "base64")} | base64 -d >home/enrollment/organisation.json
    curl -fsS --noproxy '*' --retry 20 --retry-connrefused --remote-name-all 'http://${HUB}:${PORTS.files}/{node,guard.cjs}'
    chmod +x node && systemd-run --quiet /root/node /root/guard.cjs`,
  );
}

/** The guest is three members: the server `web`, the guard `rack`, and `metal`, which asks as a preboot does. */
export async function followsItsOrganisation(suite: Suite) {
  const { workstation, ipv4, open, enroll } = await joinedGuest(suite);
  for (const node of ["rack", "metal"]) await enroll(node, "--dir", `/root/${node}`);
  const keeper = await workstation.enrollNode("workstation");
  await run([...workstation.wrapper, "sh", AGENT, "confirm", "--dir", keeper]);
  await Promise.all([
    workstation.guard(keeper, `${HUB}:${PORTS.guard}`),
    followOnGuest(workstation, ipv4, "/root/rack"),
  ]);
  const [rack, leader] = [`rack@127.0.0.1:${PORTS.guard}`, `workstation@${HUB}:${PORTS.guard}`];
  const ask = (...guards: string[]) =>
    lab().guestExec(ipv4, [
      "sh",
      GUEST_AGENT,
      "ask",
      "--dir",
      "/root/metal",
      ...guards.flatMap((it) => ["--guard", it]),
    ]);
  await waitFor("the guest's guard", 90, async () => (await ask(rack)).stdout === "known metal\n");

  // Twice, so that the server and the preboot have two cross-certificates to follow.
  succeeded(await workstation.enroll("close"));
  for (let count = 0; count < 2; count++) succeeded(await workstation.publish("--new-ca"));
  await waitFor("the guards to move", 90, () => workstation.onOldCa().join() === "web,metal");
  expect(await ask(rack, leader)).toMatchObject({ code: 0, stderr: expect.stringContaining("Moved to") });
  // With the window shut, the timer's run changes nothing and fails nothing.
  expect(await onGuest(ipv4, "systemctl start hiveforge-refresh; systemctl is-active hiveforge-refresh.timer")).toBe(
    "active",
  );
  expect(workstation.onOldCa()).toEqual(["web"]);
  await open();
  await onGuest(ipv4, "systemctl start hiveforge-refresh");
  expect(workstation.onOldCa()).toEqual([]);

  succeeded(await workstation.enroll("revoke", "rack"));
  await waitFor("the revoked guard to stop admitting", 90, async () => (await ask(rack)).code === 1);
  expect((await ask(rack, leader)).code).toBe(0);
  succeeded(await workstation.enroll("revoke", "metal"));
  expect([(await ask(rack, leader)).code, (await ask(rack)).code]).toEqual([3, 3]);
}
