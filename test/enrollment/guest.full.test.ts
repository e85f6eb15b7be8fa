import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { run } from "../../core/process";
import { mintCloudToken, windowStatus } from "../../enrollment/window/client";
import { buildFirstRelease } from "../release/support";
import { describeLab, lab } from "../support/lab";
import { PIN, Reader, SOFTHSM_MODULE, SoftToken } from "../support/softhsm";
import { onGuest } from "../support/tenants";
import { GATEWAY, GUEST_AGENT, followsItsOrganisation, joinedGuest } from "./guest-support";
import { nodeRecord } from "./node-records";
import { DIST, succeeded } from "./window-support";

const SUITES = ["bookworm", "trixie"] as const;

describeLab("a member", () => {
  it.each(SUITES)("follows a new CA and revocations, as a server, a guard and a preboot, on %s", (suite) =>
    followsItsOrganisation(suite),
  );
});

describeLab("a server that comes late", () => {
  it.each(SUITES)("gets nothing from a suspended window or a removed admin, on %s", async (suite) => {
    const { workstation, ipv4, open, enroll } = await joinedGuest(suite);
    const agent = (args: string[], input?: string) => lab().guestExec(ipv4, ["sh", GUEST_AGENT, ...args], { input });
    const trust = ["--gateway", GATEWAY, "--ca", "/var/lib/hiveforge/node/ca.crt"];
    const enrollWith = (token: string, name: string) =>
      agent(["enroll", ...trust, "--token-file", "-", "--dir", `/root/${name}`, "--wait", "10"], token);
    const tokenFor = async (node: string) => (await mintCloudToken(workstation.env, { node })).token;

    const late = await tokenFor("late");
    process.kill((await windowStatus(workstation.env))!.pid, "SIGSTOP");
    expect((await enrollWith(late, "late")).code).toBe(1);
    succeeded(await workstation.enroll("close"));
    const knock = await lab().guestExec(ipv4, ["curl", "-sk", "--noproxy", "*", `https://${GATEWAY}/v1/agent`]);
    expect(knock.code, "curl's code for a refused connection").toBe(7);
    expect(await nodeRecord(workstation.env, "late")).toBeUndefined();

    const { HIVEFORGE_HOME, SERF_RPC_ADDR } = workstation.env as Record<"HIVEFORGE_HOME" | "SERF_RPC_ADDR", string>;
    const bobs = Object.assign(await workstation.addAdmin("bob", { HIVEFORGE_HOME, SERF_RPC_ADDR }), {
      wrapper: workstation.wrapper,
    });
    await open(bobs);
    await enroll("member", "--dir", "/root/member");
    expect((await enrollWith(await tokenFor("waiting"), "waiting")).code).toBe(0);
    const unused = await tokenFor("unused");
    expect(
      JSON.parse(succeeded(await workstation.admin("remove-admin", "bob", "--pin-stdin", "--json"))),
    ).toMatchObject({
      admittedByRemoved: [{ name: "member", admin: "bob" }],
      onOldCa: ["web", "member"],
    });

    succeeded(await bobs.enroll("close"));
    await open();
    expect((await agent(["confirm", "--dir", "/root/waiting", "--wait", "5"])).code).toBe(1);
    expect(await nodeRecord(workstation.env, "waiting")).toMatchObject({ status: "revoked" });
    expect((await enrollWith(unused, "unused")).code).toBe(3);
    await onGuest(ipv4, "systemctl start hiveforge-refresh");
    expect(workstation.onOldCa()).toEqual(["member"]);
  });
});

describeLab("a server that release 0.1.0 enrolled", () => {
  let release: string;
  beforeAll(() => buildFirstRelease((release = mkdtempSync(join(tmpdir(), "hf-release-")))));
  afterAll(() => rmSync(release, { recursive: true, force: true }));

  it.each(SUITES)("is listed until it has today's agent, and then moves by itself, on %s", async (suite) => {
    const { workstation, ipv4, open } = await joinedGuest(suite, join(release, "dist"));
    succeeded(await workstation.enroll("close"));
    workstation.dist = DIST;
    succeeded(await workstation.publish("--new-ca"));
    const { fingerprint } = await open();
    expect(workstation.onOldCa()).toEqual(["web"]);
    await onGuest(
      ipv4,
      `cd /root && curl -fk --pinnedpubkey '${fingerprint}' -o agent https://${GATEWAY}/v1/agent && sh agent refresh`,
    );
    expect(workstation.onOldCa()).toEqual([]);

    succeeded(await workstation.enroll("close"));
    succeeded(await workstation.publish("--new-ca"));
    await open();
    await onGuest(ipv4, "systemctl is-active hiveforge-refresh.timer && systemctl start hiveforge-refresh");
    expect(workstation.onOldCa()).toEqual([]);
  });
});

describeLab("the agent with Debian's OpenSC", () => {
  it.each(SUITES)("sends a PIN only to an admin's token, on %s", async (suite) => {
    const { workstation, ipv4 } = await joinedGuest(suite);
    await onGuest(ipv4, `apt-get -qq install --no-install-recommends opensc softhsm2 </dev/null`);
    const enrollWith = async ({ ports }: Reader, pin: string) => {
      const token = await run(["sh", "-c", 'tar -C "$0" -cz . | base64 -w0', ports]);
      const plug = `cd /var/lib/softhsm/tokens && rm -rf ./* && echo ${token} | base64 -d | tar -xz`;
      await onGuest(ipv4, `${plug}; echo ${pin} >/root/pin`);
      const trust = ["--gateway", GATEWAY, "--ca", "/var/lib/hiveforge/node/ca.crt", "--dir", "/root/metal"];
      const proof = ["--admin-token", SOFTHSM_MODULE, "--name", "metal", "--pin-file", "/root/pin"];
      return lab().guestExec(ipv4, ["sh", GUEST_AGENT, "enroll", ...trust, ...proof]);
    };
    const flags = () => onGuest(ipv4, `pkcs11-tool --module ${SOFTHSM_MODULE} -T`);

    const strangers = new Reader();
    new SoftToken("stranger").plug(strangers);
    expect(await enrollWith(strangers, "000111")).toMatchObject({ code: 3, stderr: expect.stringContaining("no PIN") });
    expect(await flags()).not.toContain("count low");
    expect((await enrollWith(workstation.reader, "000111")).code).toBe(1);
    expect(await flags()).toContain("count low");
    expect((await enrollWith(workstation.reader, PIN)).code).toBe(0);
    expect(await nodeRecord(workstation.env, "metal")).toMatchObject({ proof: "admin-token", admin: "alice" });
  });
});
