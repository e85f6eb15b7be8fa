import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { installPulumi } from "../../../lab/plugins/install";
import { consoleOf } from "../../support/console";
import { startMemoryClouds, type MemoryClouds } from "../../support/memory-world";
import { keyPair, startSshServer } from "./ssh-server";

const INPUT = "a-secret-for-stdin";

// Each test carries on with the stack that the one before left.
describe("the lab's plugins under the real engine", () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "hiveforge plugins ")));
  const project = join(folder, "project");
  const publicKey = keyPair().public;
  let clouds: MemoryClouds;
  let ssh: Awaited<ReturnType<typeof startSshServer>>;
  let env: NodeJS.ProcessEnv;

  const pulumi = (...args: string[]) =>
    new Promise<{ ok: boolean; stdout: string; text: string }>((resolve) => {
      execFile(
        "pulumi",
        [...args, "--non-interactive", "--color=never"],
        { cwd: project, env },
        (error, stdout, stderr) => resolve({ ok: !error, stdout, text: stdout + stderr }),
      );
    });
  const succeeds = async (...args: string[]) => {
    const { ok, stdout, text } = await pulumi(...args);
    expect(ok, text).toBe(true);
    return stdout;
  };
  const settings = (changes = {}) => `--config=settings=${JSON.stringify({ publicKey, motd: "hello", ...changes })}`;
  const up = ["up", "--yes", "--skip-preview"];
  const machineOn = (cloud: string) => [...clouds.machines.all.values()].find(({ id }) => id.startsWith(cloud))!;
  const resources = async (): Promise<
    { urn: string; id: string; inputs: object; outputs: object; initErrors?: string[] }[]
  > => JSON.parse(await succeeds("stack", "export")).deployment.resources;

  beforeAll(async () => {
    [clouds, ssh] = await Promise.all([startMemoryClouds(), startSshServer()]);
    // The program's SDK cannot choose an instance's kind of interface.
    await consoleOf("linode", clouds.env)("PUT", "/account/settings", {
      interfaces_for_new_linodes: "legacy_config_only",
    });
    const installed = await installPulumi(folder, process.env, console.log);
    env = {
      ...process.env,
      ...installed.env,
      ...clouds.env,
      SSH_AUTH_SOCK: "",
      TEST_CONNECTION: JSON.stringify(ssh.connection),
      PULUMI_BACKEND_URL: `file://${folder}`,
      PULUMI_CONFIG_PASSPHRASE: "test",
    };
    mkdirSync(project);
    const main = relative(project, join(__dirname, "fixture", "program.js"));
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(join(project, "Pulumi.yaml"), JSON.stringify({ name: "fixture", runtime, main }));
    await succeeds("stack", "init", "test");
    await succeeds("config", "set", "--secret", "input", INPUT);
  });

  afterAll(async () => {
    ssh?.close();
    await clouds?.close();
    rmSync(folder, { recursive: true, force: true });
  });

  it("previews and creates everything, with secrets kept out of the state", async () => {
    const shown = await succeeds("up", "--yes", settings());
    expect(shown).toContain("the hook ran");
    expect(ssh.commands).toEqual(["wc -c"]);
    expect(machineOn("linode")).toMatchObject({
      suite: "bookworm",
      userData: "#cloud-config\n",
      firewall: [{ ports: [[22, 22]] }],
    });
    expect(machineOn("hetzner")).toMatchObject({
      suite: "trixie",
      rootKeys: [publicKey.trim()],
      rootPassword: undefined,
    });
    expect(clouds.names.zones.get("example.test")).toMatchObject([{ content: machineOn("linode").ipv4 }]);

    const outputs = JSON.parse(await succeeds("stack", "output", "--json", "--show-secrets"));
    expect(outputs).toMatchObject({
      ipv6: `${machineOn("linode").ipv6}/128`,
      note: expect.stringMatching(`${INPUT.length}$`),
      root: project,
    });
    expect(outputs.password).toMatch(/^[a-z\d]{24}$/i);
    expect(outputs.password.replace(/\D/g, "").length).toBeGreaterThanOrEqual(20);
    expect(outputs.seed).toMatch(/^[\da-f]{64}$/);
    const state = JSON.stringify(await resources());
    for (const secret of [INPUT, outputs.password, outputs.seed, "PRIVATE KEY", clouds.env.LINODE_TOKEN]) {
      expect(state + shown).not.toContain(secret);
    }
  });

  it("changes nothing the second time, after a refresh too", async () => {
    await succeeds(...up, "--refresh", "--expect-no-changes");
  });

  it("shows nested changes in a preview, then updates servers in place", async () => {
    const before = [...clouds.machines.all.keys()];
    const diff = await succeeds("preview", "--diff", settings({ bigger: true, motd: "goodbye" }));
    expect(diff).toMatch(/\/etc\/motd"?: "hello" => "goodbye"/);
    expect(diff).toContain('"22" => "22,443"');
    expect(diff).toContain("Command: (replace)");

    await succeeds(...up);
    expect([...clouds.machines.all.keys()]).toEqual(before);
    expect(machineOn("linode")).toMatchObject({
      reboots: 1,
      firewall: [
        {
          ports: [
            [22, 22],
            [443, 443],
          ],
        },
      ],
    });
    expect(machineOn("hetzner")).toMatchObject({
      reboots: 1,
      firewall: [{ ports: [[22, 22]] }, { ports: [[443, 443]] }],
    });
    expect(clouds.names.zones.get("example.test")).toMatchObject([{ content: machineOn("hetzner").ipv4 }]);
    expect(ssh.commands).toHaveLength(2);
  });

  it("reports a failed command whole, however long", async () => {
    const script = `printf '%020000d\\n' 1 2 3 4 5; echo "it broke"; exit 7`;
    const { ok, text } = await pulumi(...up, settings({ bigger: true, motd: "goodbye", script }));
    expect(ok).toBe(false);
    expect(text).toContain('Process exited with status 7: running "printf');
    expect(text).toMatch(/exit 7":(\s+\d{20000}){5}\s+it broke/);
  });

  it("lets a running command finish when it is interrupted", async () => {
    const gate = join(folder, "gate");
    const script = `until [ -e '${gate}' ]; do sleep 0.1; done; echo finished`;
    const engine = spawn("pulumi", [...up, settings({ bigger: true, motd: "goodbye", script })], { cwd: project, env });
    let shown = "";
    for (const stream of [engine.stdout, engine.stderr]) stream.on("data", (data) => (shown += data));
    const closed = once(engine, "close");
    try {
      await vi.waitFor(() => expect(ssh.commands).toContain(script), { timeout: 120_000 });
      engine.kill("SIGINT");
      await vi.waitFor(() => expect(shown).toContain("cancelling"), { timeout: 120_000 });
    } finally {
      writeFileSync(gate, "");
    }
    expect((await closed)[0]).not.toBe(0);
    expect((await resources()).find(({ urn }) => urn.endsWith("::greet"))!.outputs).toMatchObject({
      stdout: "finished",
    });
  });

  it("refuses what the original would, and passes on a program's exit code", async () => {
    expect((await pulumi("preview", settings({ rootPass: "short" }))).text).toMatch(/rootPass.* has a problem.*11/);
    expect((await pulumi("preview", settings({ exit: 9 }))).text).toContain(
      "Program exited with non-zero exit code: 9",
    );
  });

  it("notices a deleted instance, waits out a throttle, and records an instance whose creation half failed", async () => {
    const headers = { authorization: `Bearer ${clouds.env.LINODE_TOKEN}` };
    const id = machineOn("linode").id.replace("linode-", "");
    await fetch(`${clouds.env.LINODE_URL}/v4/linode/instances/${id}`, { method: "DELETE", headers });
    await succeeds("refresh", "--yes", "--skip-preview");

    clouds.faults.add({ service: "linode", method: "POST", effect: "throttle", seconds: 1, times: 1 });
    clouds.faults.add({ service: "linode", method: "GET", path: "instances/", effect: "fail", times: 1 });
    expect((await pulumi(...up, settings({ bigger: true }))).ok).toBe(false);
    const recorded = (await resources()).find(({ urn }) => urn.endsWith("::instance"))!;
    expect(recorded.id).not.toBe(id);
    expect(`linode-${recorded.id}`).toBe(machineOn("linode").id);
    expect(recorded.initErrors).toEqual([expect.stringContaining("[500]")]);
  });

  it("destroys everything", async () => {
    await succeeds("destroy", "--yes", "--skip-preview", "--run-program");
    expect(clouds.machines.all.size).toBe(0);
    expect(clouds.names.zones.get("example.test")).toEqual([]);
    expect(JSON.parse(await succeeds("about", "--json")).runtime).toMatchObject({ language: "nodejs" });
  });
});
