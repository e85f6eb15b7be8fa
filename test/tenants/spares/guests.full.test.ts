import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { keyPairFromSeed, seedFromPassword } from "../../../core/key-pair";
import type { SparesResult } from "../../../tenants/spares/types";
import { describeLab, lab, run } from "../../support/lab";
import { plainPulumi } from "../../support/pulumi";
import {
  BASE,
  HIVEFORGE,
  NOTHING,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  inClouds,
  newKey,
  onGuest,
  phasesRun,
  scratch,
  specFile,
  sshFromPeer,
} from "../../support/tenants";

/** What must not differ between two servers of one tenant. Keys and secrets do, so files are compared by name and mode. */
const END_STATE = `
  hostname; cat /etc/hostname; getent hosts "$(hostname)" | awk '{print $1}'; xargs -n 1 </etc/hosts | sort -u
  dpkg-query -W; ufw status verbose; sshd -T | sort; getent passwd | cut -d : -f 1,7 | sort
  systemctl list-unit-files --state=enabled --no-legend | awk '{print $1}'
  docker image ls --format '{{.Repository}}:{{.Tag}} {{.ID}}' | sort; docker ps --format '{{.Names}} {{.Image}}' | sort
  find /etc /usr/local /home /root -printf '%p %m %u\\n' | sort
  find /opt/forge -maxdepth 2 -printf '%p %m %u\\n' | sort
  cat /etc/caddy/Caddyfile /etc/forge/overlay; wc -l </home/ops/.ssh/authorized_keys`;

describeLab("a tenant from a spare, on real guests", () => {
  const operator = newKey();
  const spec = { name: "Taker", authorizedKey: operator.publicKey, servers: [{ role: "all-in-one" }] };
  const poolKey = join(scratch(), "pool");
  let [built, address, hostKey] = ["", "", ""];

  async function spares(...args: string[]): Promise<SparesResult> {
    const { code, stdout, stderr } = await run([...HIVEFORGE, "spares", ...args, "--lab", "--json"], { from: "host" });
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  }
  const logsIn = async (key: string) => (await sshFromPeer(`ops@${address}`, 22, key, "true")).code === 0;

  afterAll(async () => {
    await destroy("taker");
    await spares("drain");
  });

  it("leaves a server that is built as usual to compare with", async () => {
    built = await onGuest((await healthy(spec)).servers[0]!.address!, END_STATE);
    expect((await destroy("taker")).code).toBe(0);
  });

  it("is hardened and holds the images while it waits, and lets in the pool's key and not the file's", async () => {
    const [spare] = (await spares("fill", specFile(spec), "--count", "1")).spares;
    address = spare!.servers[0]!.address!;
    const waiting = await onGuest(
      address,
      "ufw status; docker image ls; docker ps -q | wc -l; ls /opt/forge 2>&1 || :",
    );
    for (const sign of [/Status: active/, /ctfd/, /^0$/m, /No such file/]) expect(waiting).toMatch(sign);
    hostKey = await onGuest(address, "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub");

    const { stdout } = await plainPulumi(spare!.name).attempt(["stack", "export", "--show-secrets"]);
    const seed = JSON.parse(stdout).deployment.resources.find(({ urn }) => urn.endsWith("-ssh-key")).outputs.result;
    const { privateKey } = keyPairFromSeed(Buffer.from(seedFromPassword(JSON.parse(seed.plaintext)), "base64"));
    writeFileSync(poolKey, privateKey, { mode: 0o600 });
    expect([await logsIn(poolKey), await logsIn(operator.path)]).toEqual([true, false]);
    expect(await spares("fill", specFile(spec), "--count", "1")).toMatchObject({ built: [], deleted: [] });
  });

  it("serves, has the end state of the built one, and refuses the pool's key", async () => {
    const tenant = await healthy(spec);
    expect(tenant.warnings).toEqual([expect.stringContaining("Set tls.wildcard")]);
    expect(tenant.servers).toMatchObject([{ address, hostKey }]);
    expect(phasesRun(tenant)).toHaveLength(7);
    expect((await fromPeer("-L", "--fail", `https://taker.${BASE}/`)).code).toBe(0);
    expect([await logsIn(poolKey), await logsIn(operator.path)]).toEqual([false, true]);
    expect(await onGuest(address, "cat /etc/forge/onboarded")).toBe(tenant.servers[0]!.fingerprint);
    expect.soft(await onGuest(address, END_STATE)).toBe(built);
    expect(await onGuest(address, "stat -c %U:%G ~ops/.ssh/authorized_keys")).toBe("ops:ops");
    const log = readFileSync(join(lab().env.HIVEFORGE_HOME!, "audit", "taker.jsonl"), "utf8");
    expect(log).toMatch(/"exit_code":0,.*"step":"catch up"/);
  });

  it("keeps its name through a reboot, and has not drifted", async () => {
    expect((await hiveforge(["reboot", "taker"])).code).toBe(0);
    expect(
      await onGuest(address, "cloud-init status --wait >/dev/null || :; hostname; grep -c spare /etc/hosts || :"),
    ).toBe("taker-all-in-one\n0");
    expect(await logsIn(poolKey)).toBe(false);
    const check = await hiveforge(["check", "taker"]);
    expect(check.code, check.stdout).toBe(0);
  });

  it("is carried on by plain `pulumi up` and `pulumi destroy`", async () => {
    const stack = plainPulumi("taker");
    const configure = (more = {}) =>
      writeFileSync(
        stack.settings,
        JSON.stringify({ config: { "hiveforge:tenant": { baseDomain: BASE, ...spec, ...more } } }),
      );
    configure();
    await stack.up("--expect-no-changes");
    configure({ app: { env: { GREETING: "plain" } } });
    await stack.up();
    expect(await onGuest(address, "docker ps -q | xargs docker inspect")).toContain("GREETING=plain");
    await stack.pulumi("destroy", "--yes", "--skip-preview");
    expect(await inClouds("taker")).toEqual(NOTHING);
    expect(await inClouds("hiveforge-spare")).toEqual(NOTHING);
  });
});
