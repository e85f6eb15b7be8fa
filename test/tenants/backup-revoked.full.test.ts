import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import type { RestoreResult } from "../../tenants/backup/types";
import type { Credentials } from "../../tenants/types";
import { describeLab, lab, run } from "../support/lab";
import {
  BASE,
  CHECKOUT,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  onGuest,
  scratch,
} from "../support/tenants";
import { APP, identityOf, leftBehind, pageOf } from "./backup-support";

const env = { RESTIC_REPOSITORY: join(scratch(), "repository"), RESTIC_PASSWORD: "the repository's password" };

async function succeed(...args: string[]) {
  const { code, stdout, stderr } = await hiveforge(args, { env });
  expect(code, stdout + stderr).toBe(0);
}

async function restore(...args: string[]) {
  const { code, result, stderr } = await hiveforgeJson<RestoreResult>(["restore", ...args, "--yes"], { env });
  expect(code, stderr + JSON.stringify(result)).toBe(0);
  return result;
}

const passwordOf = async (slug: string) =>
  (await hiveforgeJson<Credentials>(["credentials", slug])).result.registry!.password;
const registryAnswers = async (slug: string, password: string) =>
  (
    await fromPeer(
      "-o",
      "/dev/null",
      "-w",
      "%{http_code}",
      "-u",
      `forge:${password}`,
      `https://registry.${slug}.${BASE}/v2/`,
    )
  ).stdout;
const peersOn = (address: string) => onGuest(address, "wg show wg0 peers | wc -l");
const score = (address: string, text?: string) =>
  onGuest(address, `docker exec ${APP} sh -c '${text ? `echo ${text} >` : "cat"} /var/uploads/score'`);

describeLab("a password and a VPN key that were rotated and a peer that was removed after a backup", () => {
  let leaked: string;
  let before: Awaited<ReturnType<typeof identityOf>>;

  it("stay revoked when the tenant is restored", async () => {
    const address = (await healthy({ name: "revoked" })).servers[0]!.address!;
    for (const name of ["laptop", "stolen"]) await succeed("vpn", "add", "revoked", name);
    await score(address, "kept");
    [leaked, before] = [await passwordOf("revoked"), await identityOf("revoked", address)];
    await succeed("backup", "revoked");
    await succeed("rotate", "revoked", "registry-password", "vpn-key");
    const { vpnKey } = await identityOf("revoked", address);
    expect(vpnKey).not.toBe(before.vpnKey);
    await succeed("vpn", "remove", "revoked", "stolen");
    const rotated = await passwordOf("revoked");
    await score(address, "damaged");

    expect(await restore("revoked")).toMatchObject({ withheld: ["registry-password"], peers: [] });
    expect([await score(address), await peersOn(address)]).toEqual(["kept", "1"]);
    expect([await registryAnswers("revoked", leaked), await registryAnswers("revoked", rotated)]).toEqual([
      "401",
      "200",
    ]);
    expect(await identityOf("revoked", address)).toMatchObject({ appCertificate: before.appCertificate, vpnKey });
    expect((await destroy("revoked")).code).toBe(0);
  });

  const cwd = scratch();
  const pulumi = async (...args: string[]) => {
    const { code, stdout, stderr } = await run(["pulumi", ...args, "--non-interactive"], { cwd });
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };
  afterAll(() => run(["pulumi", "destroy", "--yes", "--skip-preview", "--remove"], { cwd }));

  it("and when it is rebuilt by a user's own program, whose other resource stays", async () => {
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(CHECKOUT, join(cwd, "node_modules", "hiveforge"));
    symlinkSync(join(CHECKOUT, "node_modules", "@pulumi"), join(cwd, "node_modules", "@pulumi"));
    const program = `const random = require("@pulumi/random"), { Tenant } = require("hiveforge");
      exports.other = new random.RandomId("other", { byteLength: 4 }).hex;
      exports.servers = new Tenant("customer", { name: "revoked", baseDomain: "${BASE}" }).servers;`;
    writeFileSync(join(cwd, "index.js"), program);
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(join(cwd, "Pulumi.yaml"), JSON.stringify({ name: "rebuilder", runtime, main: "index.js" }));
    await lab().flushResolver();
    await pulumi("stack", "init", "production");
    await pulumi("up", "--yes", "--skip-preview");
    const outputs = async () => JSON.parse(await pulumi("stack", "output", "--json"));
    const { other, servers } = await outputs();
    const { address } = servers[0];
    const fresh = await passwordOf("revoked");
    const vpnKey = await onGuest(address, "wg show wg0 public-key");

    const { tenant, withheld, peers } = await restore("revoked");
    expect([withheld, peers]).toEqual([["registry-password"], ["laptop"]]);
    expect(tenant.servers[0]!.probes.map(({ ok }) => ok)).toEqual([true, true, true, true, true]);
    const expected = { ...before, vpnKey, secrets: before.secrets.with(2, fresh) };
    const expectRestored = async () => {
      expect([await score(address), await peersOn(address), await leftBehind(address)]).toEqual(["kept", "1", ""]);
      expect(await identityOf("revoked", address)).toEqual(expected);
      expect(await registryAnswers("revoked", leaked)).toBe("401");
      expect(await pageOf("revoked")).toContain("Welcome");
      expect((await hiveforgeJson(["status", "revoked"])).result).toMatchObject({
        status: "ACTIVE",
        audit: { verdict: "intact" },
      });
      expect((await outputs()).other).toBe(other);
    };
    await expectRestored();
    await pulumi("up", "--yes", "--skip-preview");
    await expectRestored();
  });
});
