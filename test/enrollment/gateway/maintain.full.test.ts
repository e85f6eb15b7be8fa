import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { run } from "../../../core/process";
import { waitFor } from "../../../core/retry";
import { readState } from "../../../enrollment/state/file";
import { stateOf } from "../../../enrollment/window/state";
import { installPackages } from "../../../lab/system/packages";
import { SoftToken, describeWithTokens } from "../../support/softhsm";
import { DIST, Workstation, removeWorkstations, succeeded } from "../window-support";

describeWithTokens("hiveforge enroll maintain", () => {
  afterAll(removeWorkstations);

  it("hears of what it missed, starts again after a kill, and relays to a maintainer of one's own", async () => {
    await installPackages(["curl"], process.env, console.log);
    const workstation = await new Workstation().found(new SoftToken("alice"));
    const { address, fingerprint } = await workstation.open();
    const [agent, token] = [join(workstation.folder, "agent"), join(workstation.folder, "token")];
    await run([
      "curl",
      "-fk",
      "--noproxy",
      "*",
      "--pinnedpubkey",
      fingerprint,
      "-o",
      agent,
      `https://${address}/v1/agent`,
    ]);
    for (const node of ["web", "db"]) {
      writeFileSync(token, succeeded(await workstation.enroll("token", node)));
      await run([
        "sh",
        agent,
        "enroll",
        "--gateway",
        address,
        "--fingerprint",
        fingerprint,
        "--token-file",
        token,
        "--dir",
        join(workstation.folder, node),
      ]);
    }
    succeeded(await workstation.enroll("close"));
    const { folder } = stateOf(workstation.env);
    const allHeard = () => waitFor("the notices to be heard", 120, () => readState(folder).notices.length === 0);

    function start(...flags: string[]) {
      const child = spawn(process.execPath, [join(DIST, "cli/main.js"), "enroll", "maintain", ...flags], {
        env: workstation.env,
      });
      onTestFinished(() => void child.kill("SIGKILL"));
      const closed = once(child, "close");
      let printed = "";
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (printed += text));
      return {
        says: (text: string) => waitFor(text, 120, () => printed.includes(text)),
        stop: async (signal: NodeJS.Signals) => (child.kill(signal), (await closed)[0]),
      };
    }

    const killed = start();
    await killed.says("Listening");
    await killed.stop("SIGKILL");
    succeeded(await workstation.enroll("revoke", "web"));
    const again = start();
    await again.says("web revoked");
    await allHeard();
    expect(await again.stop("SIGTERM")).toBe(0);

    succeeded(await workstation.enroll("revoke", "db"));
    const heard: string[] = [];
    const socket = join(workstation.folder, "own.sock");
    const own = createServer((caller) =>
      createInterface(caller).on("line", (line) => {
        const { id, event, node } = JSON.parse(line);
        heard.push(`${node.name} ${event}`);
        caller.write(`${JSON.stringify({ ack: id })}\n`);
      }),
    ).listen(socket);
    onTestFinished(() => void own.close());
    const relay = start("--relay", "--socket", socket);
    await allHeard();
    expect([await relay.stop("SIGINT"), heard]).toEqual([0, ["db revoked"]]);
    await run([process.execPath, join(DIST, "cli/main.js"), "audit", "verify", "--log", join(folder, "audit.jsonl")], {
      env: workstation.env,
    });
  });
});
