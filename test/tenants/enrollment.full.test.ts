import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { parse } from "yaml";
import { enrollmentFolder } from "../../enrollment/paths";
import { stateOf } from "../../enrollment/window/state";
import { HUB } from "../../lab/network/addresses";
import { installPackages } from "../../lab/system/packages";
import { nodeRecords } from "../enrollment/node-records";
import { describeLab, lab, run, waitFor } from "../support/lab";
import { PIN, Reader, SoftToken, installSoftHsm, removeReaders } from "../support/softhsm";
import { CHECKOUT, HIVEFORGE, NOTHING, auditRecords, destroy, healthy, inClouds } from "../support/tenants";
import { newKey, onGuest, scratch, specFile, up } from "../support/tenants";

const SHUT = "no enrollment window is open";
/** Holds a first boot back, before it enrolls, until `release`. */
const HELD = { overlay: { bootcmd: ["until test -e /run/released; do sleep 0.2; done"] } };

describeLab("tenants with enrollment: required", () => {
  let reader: Reader;
  const asAdmin = async (...argv: string[]) => {
    const { code, stderr } = await run(argv, { env: reader.env, input: `${PIN}\n` });
    expect(code, stderr).toBe(0);
  };
  const close = () => asAdmin(...HIVEFORGE, "enroll", "close");
  const open = async (where = "--advertise") => {
    await close();
    await asAdmin(...HIVEFORGE, "enroll", "open", where, `${HUB}:7443`, "--no-announce", "--background", "--pin-stdin");
  };
  const enrollmentLog = () => readFileSync(join(stateOf(lab().env).folder, "audit.jsonl"), "utf8");
  const mints = (slug: string) =>
    enrollmentLog()
      .split("\n")
      .filter((line) => line.includes('"token-minted"') && line.includes(`hf-${slug}-`));
  const nodesOf = async (slug: string) => (await nodeRecords(lab().env)).filter(({ labels }) => labels.tenant === slug);
  const release = (address: string) => onGuest(address, "touch /run/released");

  /** A tenant's one server as soon as it exists, with what a reader of its user-data has. */
  const bootingServer = async (slug: string) => {
    const guest = await waitFor(`${slug}'s server`, 300, async () =>
      (await lab().guests()).find(({ hostname, running }) => running && hostname.includes(slug)),
    );
    const files: { path: string; content: string }[] = parse(guest.userData!).write_files;
    const script = files.find(({ path }) => path === "/run/forge-enroll")!.content;
    await waitFor("its first boot", 300, async () => {
      const { code } = await lab().guestExec(guest.ipv4, ["pgrep", "-x", "sleep"]);
      return code === 0;
    });
    return { ...guest, script, token: /echo ([0-9a-f]{64}) /.exec(script)![1]! };
  };

  beforeAll(async () => {
    await installSoftHsm();
    await installPackages(["wireguard-go", "wireguard-tools"], process.env, console.log);
    reader = new Reader();
    new SoftToken("alice").plug(reader);
    const stores = [scratch(), scratch(), scratch()].flatMap((store) => ["--store", store]);
    const admin = [process.execPath, join(CHECKOUT, "dist/cli/admin/main.js")];
    await asAdmin(...admin, "create", "acme", "--admin", "alice", ...stores, "--pin-stdin");
  });

  afterAll(async () => {
    await close();
    removeReaders();
    rmSync(enrollmentFolder(lab().env), { recursive: true, force: true });
  });

  it("carries an interrupted run on with the same token, and is then edited and destroyed with the window shut", async () => {
    const server = { role: "vpn", image: "linode/debian13", cloudInit: HELD };
    const spec = { name: "resumed", enrollment: "required", servers: [server] };
    await open();
    const [file = "", ...args] = lab().command([...HIVEFORGE, "up", specFile(spec), "--no-rollback"]);
    const first = spawn(file, args, { env: lab().env });
    let printed = "";
    for (const stream of [first.stdout, first.stderr]) stream.on("data", (text) => (printed += text));
    const ended = once(first, "close");
    const booting = await bootingServer("resumed");
    await waitFor("its DNS records", 300, async () => (await inClouds("resumed")).records.length > 0);
    first.kill("SIGINT");
    await ended;

    const starts = () => auditRecords("resumed").filter(({ kind, event }) => kind === "run" && event === "started");
    const earlier = starts().length;
    const again = healthy(spec);
    await waitFor("the second run", 300, () => starts().length > earlier);
    await release(booting.ipv4);
    const result = await again;
    const [node] = await nodesOf("resumed");
    expect(node).toMatchObject({ status: "confirmed", sshHostKey: result.servers[0]!.hostKey });
    const ready = await onGuest(booting.ipv4, "cat /var/log/cloud-init-output.log");
    expect(ready).toMatch(/Confirmed as [^]*\bufw\b/);

    const stack = readFileSync(join(lab().env.HIVEFORGE_HOME!, "stacks/.pulumi/stacks/hiveforge/resumed.json"), "utf8");
    const decoded = stack.match(/[\w+/]{200,}/g)?.map((text) => Buffer.from(text, "base64").toString());
    for (const seen of [printed, ready, result, stack, decoded, auditRecords("resumed"), enrollmentLog()]) {
      expect(JSON.stringify(seen)).not.toContain(booting.token);
    }

    const moved = { ...spec, servers: [{ ...server, region: "us-ord" }] };
    await close();
    const refusals = [
      await up(moved, ["--allow-replace", "vpn"]),
      await up({ ...spec, servers: [server, { role: "registry" }] }),
      await up({ ...spec, enrollment: "off" }),
    ];
    for (const { code, stdout } of refusals) expect([code, stdout]).toEqual([2, expect.stringContaining(SHUT)]);
    const edited = await healthy({ ...spec, tier: "pro" });
    expect(edited.servers[0]!.providerId).toBe(result.servers[0]!.providerId);
    expect(mints("resumed")).toHaveLength(1);

    await destroy("resumed");
    expect(await nodesOf("resumed")).toMatchObject([{ status: "revoked" }]);
  });

  it("fails a run whose token another machine used first, and sends nothing to either machine", async () => {
    const spec = {
      name: "copied",
      enrollment: "required",
      servers: [{ role: "vpn", cloud: "hetzner", cloudInit: HELD }],
    };
    await open("--listen");
    const unadvertised = await up(spec);
    expect(unadvertised.code).toBe(2);
    expect(unadvertised.stdout).toContain("--advertise");
    expect(await inClouds("copied")).toEqual(NOTHING);

    await open();
    const running = up(spec, ["--no-rollback"]);
    const server = await bootingServer("copied");
    // It claims the server's address too, which the gateway cannot check.
    const options = `--dir ${scratch()} --host-key ${newKey().path}.pub --address ${server.ipv4}`;
    const copy = await run(["sh", "-s"], {
      from: "peer",
      input: server.script.replace('" join ', `" enroll ${options} `),
    });
    expect(copy.code, copy.stderr).toBe(0);
    await release(server.ipv4);

    const { code, result } = await running;
    expect(code).not.toBe(0);
    expect(result.error).toMatchObject({ phase: "ready", message: expect.stringContaining("Another machine used") });
    expect(await nodesOf("copied")).toMatchObject([{ status: "revoked" }]);
    expect(auditRecords("copied").filter(({ kind }) => kind === "command")).toEqual([]);
    expect(await onGuest(server.ipv4, "journalctl -u ssh --no-pager")).not.toMatch(/Accepted|authenticating user/);

    const stack = readFileSync(join(lab().env.HIVEFORGE_HOME!, "stacks/.pulumi/stacks/hiveforge/copied.json"), "utf8");
    expect(stack).toContain("hcloud:index/server:Server");
    expect(stack).not.toContain(server.token);
    await close();
    expect((await destroy("copied")).result.status).toBe("DESTROYED");
  });
});
