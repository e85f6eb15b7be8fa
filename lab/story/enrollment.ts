/* Enrollment from end to end, by the commands that an admin would type. */
import { spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Environment } from "../../core/home";
import { joinScript } from "../../enrollment/agent/script";
import type { CloudToken } from "../../enrollment/gateway/contract";
import { HUB } from "../network/addresses";
import { pathsOf } from "../paths";
import { SOFTHSM_PACKAGES, makeSoftToken } from "../softhsm";
import { installPackages } from "../system/packages";
import { waitFor } from "../system/run";
import { unpackPackages } from "../system/unpack";
import type { Lab } from "../types";
import { type Audience, Stage } from "./stage";

const PACKAGES = [...SOFTHSM_PACKAGES, "wireguard-go", "wireguard-tools"];
const GATEWAY = `${HUB}:7443`;
const NODE = "metal";

/** The organisation's own, through which a window is announced. */
async function startSerf(stage: Stage, env: Environment): Promise<void> {
  const serf = join(await unpackPackages(["serf"], env), "usr/bin/serf");
  const rpc = "127.0.0.1:17373";
  const argv = [serf, "agent", "-node", "admin", "-bind", `${HUB}:17946`, "-rpc-addr", rpc];
  const { file, args } = stage.lab.command(["setpriv", "--pdeathsig", "KILL", ...argv]);
  const agent = spawn(file, args, { env: stage.env });
  stage.afterwards(() => agent.kill("SIGKILL"));
  let log = "";
  for (const stream of [agent.stdout, agent.stderr]) stream.on("data", (text) => (log += text));
  await waitFor("Serf's agent", 60, () => {
    if (agent.exitCode !== null) throw new Error(`Serf's agent did not start. Is another story playing?\n${log}`);
    return log.includes("Serf agent running");
  });
  stage.env.SERF_RPC_ADDR = rpc;
}

async function enrollNode(stage: Stage, operatorKey: string): Promise<void> {
  const { lab, audience } = stage;
  const rootKeys = [readFileSync(`${operatorKey}.pub`, "utf8")];
  const { id, ipv4 } = await lab.createMachine({ hostname: NODE, rootKeys });
  stage.afterwards(() => lab.removeMachine(id));
  const token = JSON.parse(await stage.ask("hiveforge", ["enroll", "token", NODE, "--json"])) as CloudToken;
  audience.say(`On the console of ${ipv4}, a machine that no cloud knows of, the agent joins with that token:`);
  const { code, stderr } = await lab.guestExec(id, ["sh", "-s"], { input: joinScript(token) });
  if (code !== 0) throw new Error(`The agent ended with ${code}:\n${stderr}`);
  for (const line of stderr.split("\n")) if (line.startsWith("hiveforge agent:")) audience.say(line);
}

async function tell(stage: Stage, env: Environment): Promise<void> {
  const { heading, say } = stage.audience;
  const { operatorKey } = pathsOf(env);
  const pin = { input: `${randomInt(100_000, 1_000_000)}\n` };
  // A story that was killed may have left its tenant in the lab's clouds.
  const slug = `story-${randomBytes(2).toString("hex")}`;
  const servers = [
    { role: "vpn", label: NODE, node: NODE, ssh: { privateKeyPath: operatorKey } },
    { role: "vpn", label: "cloud", cloud: "linode" },
  ];
  const spec = stringify({ name: slug, baseDomain: "ctfhive.test", enrollment: "required", servers });
  writeFileSync(join(stage.folder, "tenant.yaml"), spec);

  heading("1. Create an organisation, with SoftHSM in the place of the admin's hardware token");
  await installPackages(PACKAGES, env, say);
  makeSoftToken(stage.folder, stage.reader, { label: "admin", pin: pin.input.trim() });
  await startSerf(stage, env);
  const stores = ["a", "b", "c"].flatMap((name) => ["--store", `store-${name}`]);
  await stage.play("hiveforge-admin", ["create", "hive", "--admin", "admin", ...stores, "--pin-stdin"], pin);

  heading("2. With no window, this tenant is refused");
  for (const line of spec.trimEnd().split("\n")) say(`  ${line}`);
  await stage.play("hiveforge", ["up", "tenant.yaml"], { code: 2 });

  heading("3. Open a window");
  stage.afterwards(() => stage.quietly(["enroll", "close"]));
  await stage.play("hiveforge", ["enroll", "open", "--advertise", GATEWAY, "--background", "--pin-stdin"], pin);

  heading("4. Enroll a node");
  await enrollNode(stage, operatorKey);

  heading("5. Provision the tenant on that node, and on a new cloud server that enrolls at its first boot");
  stage.afterwards(() => stage.quietly(["destroy", slug, "--yes"]));
  await stage.play("hiveforge", ["up", "tenant.yaml"]);
  await stage.play("hiveforge", ["enroll", "list"]);

  heading("6. Close the window. The tenant can still be looked after");
  await stage.play("hiveforge", ["enroll", "close"]);
  await stage.play("hiveforge", ["check", slug]);

  heading("7. Destroy the tenant. Its cloud server is revoked, and the node stays a member");
  await stage.play("hiveforge", ["destroy", slug, "--yes"]);
  await stage.play("hiveforge", ["enroll", "list"]);
}

/** Plays the story in a lab that is up. However it ends, it removes its tenant, its node and its organisation. */
export async function playEnrollment(lab: Lab, env: Environment, audience: Audience): Promise<void> {
  const stage = new Stage(lab, audience);
  try {
    await tell(stage, env);
  } finally {
    await stage.strike();
  }
}
