import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { installPackages } from "../../lab/system/packages";
import { withSession } from "../../tenants/shared/session";
import { TOKEN, launch } from "../control-plane/support";
import { describeLab, lab, run, waitFor } from "../support/lab";
import { filesUnder, keyFile } from "../support/secrets";
import { BASE, CHECKOUT, HIVEFORGE, fromPeer, newKey, onGuest, scratch, sshFromPeer } from "../support/tenants";
import { openedBy, passphraseIn, put, saltsIn } from "./support";

const SLUG = "acme-training";
const QUIET = ["--watch-seconds", "0", "--check-hours", "0", "--backup-hours", "0"];

describeLab("docs/leaving.md", () => {
  const [folder, home, copy] = [scratch(), scratch(), scratch()];
  const [ann, bob] = [newKey(), newKey()];
  // A home and a backend of its own, so that the lab's other tenants keep their keys.
  const at = (HIVEFORGE_HOME: string) => ({
    HIVEFORGE_HOME,
    ...{ PULUMI_BACKEND_URL: undefined, PULUMI_CONFIG_PASSPHRASE_FILE: undefined },
  });
  const shell = (script: string, env: Record<string, string | undefined> = at(home)) =>
    run(["bash", "-euc", `command=("$@"); hiveforge() { "\${command[@]}" "$@"; }\n${script}`, "-", ...HIVEFORGE], {
      env,
      cwd: folder,
    });
  async function printed(...args: Parameters<typeof shell>) {
    const { code, stdout, stderr } = await shell(...args);
    expect(code, stdout + stderr).toBe(0);
    return stdout.trim();
  }
  const writeSpec = (...keys: { publicKey: string }[]) =>
    put(
      join(folder, "tenants", "acme.yaml"),
      JSON.stringify({
        name: "Acme Training",
        baseDomain: BASE,
        wallClockCapSeconds: 900,
        authorizedKey: keys.map(({ publicKey }) => publicKey),
      }),
    );
  const stateIn = (where: string) => withSession({ env: at(where) }, async ({ stacks }) => (await stacks.state(SLUG))!);

  let service: Awaited<ReturnType<typeof launch>>;
  let [address, token, peer] = ["", "", ""];

  /** What the holder of a home, a key and a token can open on the running tenant. */
  async function opens(where: string, operatorKey: string) {
    const { keyring } = await stateIn(where);
    // After a few failures sshd turns the peer away for a while, which says nothing of a key.
    const login = async (key: string, user: string) => {
      const answer = await waitFor("sshd to judge a key", 180, async () => {
        const tried = await sshFromPeer(`${user}@${address}`, 22, key, "true");
        return tried.code === 0 || tried.stderr.includes("Permission denied") ? tried : undefined;
      });
      return answer.code === 0;
    };
    const anyLogin = async (key: string) => (await login(key, "ops")) || (await login(key, "root"));
    const { registry } = JSON.parse(await printed(`hiveforge credentials ${SLUG} --json`, at(where)));
    const basic = `${registry.user}:${registry.password}`;
    return {
      registry: (await fromPeer("--fail", "--user", basic, `https://${registry.host}/v2/`)).code === 0,
      tenantKey: await anyLogin(keyFile(keyring!.sshKey.privateKey)),
      operatorKey: await anyLogin(operatorKey),
    };
  }
  const tokenWorks = async () =>
    (await run(["curl", "-sS", "--fail", "-H", `Authorization: Bearer ${token}`, `${service.url}/tenants`])).code === 0;
  const vpn = () => onGuest(address, "wg show wg0 public-key; wg show wg0 peers").then((text) => text.split("\n"));

  beforeAll(async () => {
    await installPackages(["restic"], process.env, console.log);
    writeSpec(ann, bob);
    address = JSON.parse(await printed("hiveforge up tenants/acme.yaml --json")).servers[0].address;
    // Failed logins would otherwise get the peer banned, and every later refusal would prove nothing.
    await onGuest(
      address,
      "printf '[DEFAULT]\\nignoreip = 0.0.0.0/0\\n' >/etc/fail2ban/jail.d/zz-test.local; fail2ban-client reload",
    );
    const env = { ...lab().env, ...at(home), HIVEFORGE_API_TOKEN: TOKEN };
    service = await launch(["serve", "--port", "0", ...QUIET], env, (argv) => lab().command(argv));
    token = await printed("hiveforge token create bob --access full");
    await printed(`hiveforge vpn add ${SLUG} bob; hiveforge backup --all`);
    peer = (await vpn())[1]!;
    cpSync(home, copy, { recursive: true, filter: (path) => !path.includes("control-plane") });
  });
  afterAll(async () => {
    await service?.signal("SIGTERM");
    await shell(`hiveforge destroy ${SLUG} --yes`);
  });

  it("leaves an old copy of the home with no way into a server, a stack, a log or a backup", async () => {
    expect(await opens(copy, bob.path)).toEqual({ registry: true, tenantKey: true, operatorKey: true });
    expect(await tokenWorks()).toBe(true);
    const [vpnKey] = await vpn();

    writeSpec(ann);
    const page = readFileSync(join(CHECKOUT, "docs", "leaving.md"), "utf8");
    await printed([...page.matchAll(/^```sh\n([^]*?)^```/gm)].map(([, block]) => block).join(""));

    expect(await opens(copy, bob.path)).toEqual({ registry: false, tenantKey: false, operatorKey: false });
    expect(await opens(home, ann.path)).toEqual({ registry: true, tenantKey: true, operatorKey: true });
    expect(await tokenWorks()).toBe(false);
    expect((await vpn()).filter((key) => key === vpnKey || key === peer)).toEqual([]);
    const [before, after] = [await stateIn(copy), await stateIn(home)];
    expect(before.keyring!.values.filter((value) => after.keyring!.values.includes(value))).toEqual([]);

    const stacks = filesUnder(join(home, "stacks"));
    expect(openedBy(passphraseIn(copy), stacks, saltsIn(filesUnder(join(copy, "stacks"))))).toEqual({});
    const onNewStacks = { ...at(copy), PULUMI_BACKEND_URL: `file://${join(home, "stacks")}` };
    expect((await shell("hiveforge up tenants/acme.yaml", onNewStacks)).stderr).toContain(
      "This is a former passphrase",
    );

    await printed(`hiveforge audit verify ${SLUG}`);
    const withOldKey = { ...at(home), HIVEFORGE_AUDIT_KEY_FILE: join(copy, "audit.key") };
    expect((await shell(`hiveforge audit verify ${SLUG}`, withOldKey)).code).not.toBe(0);

    const snapshots = (password: string) =>
      shell(`restic snapshots --no-cache --repo new-backups --password-file ${password}`);
    expect((await snapshots("new-backup-password")).stdout).toContain(SLUG);
    expect((await snapshots(join(copy, "backup-password"))).stderr).toContain("wrong password");
  }, 3_600_000);
});
