/* Enrollment from end to end, by the commands that an admin would type. */
import { randomBytes, randomInt } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Environment } from "../../core/home";
import { start } from "../../core/process";
import { waitFor } from "../../core/retry";
import { undoAll } from "../../core/undo";
import { joinScript } from "../../enrollment/agent/script";
import type { CloudToken } from "../../enrollment/gateway/contract";
import { HUB } from "../network/addresses";
import { pathsOf } from "../paths";
import { SOFTHSM_PACKAGES, makeSoftToken } from "../softhsm";
import { installPackages } from "../system/packages";
import { unpackPackages } from "../system/unpack";
import type { Lab } from "../types";
import { type DemoOptions, Workstation } from "./workstation";

const PACKAGES = [...SOFTHSM_PACKAGES, "wireguard-go", "wireguard-tools"];
const GATEWAY = `${HUB}:7443`;
const NODE = "metal";

/** The organisation's own, through which a window is announced. */
async function startSerf(workstation: Workstation, env: Environment): Promise<void> {
  const serf = join(await unpackPackages(["serf"], env), "usr/bin/serf");
  const rpc = "127.0.0.1:17373";
  const argv = [serf, "agent", "-node", "admin", "-bind", `${HUB}:17946`, "-rpc-addr", rpc];
  const agent = start(workstation.lab.command(argv), { env: workstation.env, dieWithParent: true });
  workstation.undo.push(() => agent.kill());
  let log = "";
  void agent.output({ onLine: (line) => (log += `${line}\n`) });
  await waitFor("Serf's agent", 60, () => {
    if (!agent.isRunning) throw new Error(`Serf's agent did not start. Is another story playing?\n${log}`);
    return log.includes("Serf agent running");
  });
  workstation.env.SERF_RPC_ADDR = rpc;
}

async function enrollNode(workstation: Workstation, operatorKey: string): Promise<void> {
  const { lab, options } = workstation;
  const rootKeys = [readFileSync(`${operatorKey}.pub`, "utf8")];
  const { id, ipv4 } = await lab.createMachine({ hostname: NODE, rootKeys });
  workstation.undo.push(() => lab.removeMachine(id));
  const token = JSON.parse(
    await workstation.showAndRead("hiveforge", ["enroll", "token", NODE, "--json"]),
  ) as CloudToken;
  options.say(`On the console of ${ipv4}, a machine that no cloud knows of, the agent joins with that token:`);
  const { code, stderr } = await lab.guestExec(id, ["sh", "-s"], { input: joinScript(token) });
  if (code !== 0) throw new Error(`The agent ended with ${code}:\n${stderr}`);
  for (const line of stderr.split("\n")) if (line.startsWith("hiveforge agent:")) options.say(line);
}

async function runSteps(workstation: Workstation, env: Environment): Promise<void> {
  const { heading, say } = workstation.options;
  const { operatorKey } = pathsOf(env);
  const pin = { input: `${randomInt(100_000, 1_000_000)}\n` };
  // A demo that was killed may have left its tenant in the lab's clouds.
  const slug = `story-${randomBytes(2).toString("hex")}`;
  const servers = [
    { role: "vpn", label: NODE, node: NODE, ssh: { privateKeyPath: operatorKey } },
    { role: "vpn", label: "cloud", cloud: "linode" },
  ];
  const spec = stringify({ name: slug, baseDomain: "ctfhive.test", enrollment: "required", servers });
  writeFileSync(join(workstation.folder, "tenant.yaml"), spec);

  heading("1. Create an organisation, with SoftHSM in the place of the admin's hardware token");
  await installPackages(PACKAGES, env, say);
  makeSoftToken(workstation.folder, workstation.reader, { label: "admin", pin: pin.input.trim() });
  await startSerf(workstation, env);
  const stores = ["a", "b", "c"].flatMap((name) => ["--store", `store-${name}`]);
  await workstation.show("hiveforge-admin", ["create", "hive", "--admin", "admin", ...stores, "--pin-stdin"], pin);

  heading("2. With no window, this tenant is refused");
  for (const line of spec.trimEnd().split("\n")) say(`  ${line}`);
  await workstation.show("hiveforge", ["up", "tenant.yaml"], { code: 2 });

  heading("3. Open a window");
  workstation.undo.push(() => workstation.runHidden(["enroll", "close"]));
  await workstation.show("hiveforge", ["enroll", "open", "--advertise", GATEWAY, "--background", "--pin-stdin"], pin);

  heading("4. Enroll a node");
  await enrollNode(workstation, operatorKey);

  heading("5. Provision the tenant on that node, and on a new cloud server that enrolls at its first boot");
  workstation.undo.push(() => workstation.runHidden(["destroy", slug, "--yes"]));
  await workstation.show("hiveforge", ["up", "tenant.yaml"]);
  await workstation.show("hiveforge", ["enroll", "list"]);

  heading("6. Close the window. The tenant can still be looked after");
  await workstation.show("hiveforge", ["enroll", "close"]);
  await workstation.show("hiveforge", ["check", slug]);

  heading("7. Destroy the tenant. Its cloud server is revoked, and the node stays a member");
  await workstation.show("hiveforge", ["destroy", slug, "--yes"]);
  await workstation.show("hiveforge", ["enroll", "list"]);
}

/** Runs `lab story` in a lab that is up. However it ends, it removes its tenant, its node and its organisation. */
export async function runEnrollmentDemo(lab: Lab, env: Environment, options: DemoOptions): Promise<void> {
  const workstation = new Workstation(lab, options);
  try {
    await runSteps(workstation, env);
  } finally {
    await undoAll(workstation.undo);
  }
}
