import { join } from "node:path";
import { expect, it } from "vitest";
import type { Credentials } from "../../tenants/types";
import { watchingCommandLines } from "../support/command-lines";
import { describeLab, lab } from "../support/lab";
import { expectServingAndHardened, leaks, operatorKey, textUnder } from "../support/outside";
import { plainPulumi } from "../support/pulumi";
import {
  BASE,
  NOTHING,
  auditRecords,
  cloudApi,
  destroy,
  fromPeer,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  openPorts,
  phasesRun,
  recordsPath,
  specFile,
  sshFromPeer,
  up,
} from "../support/tenants";

const SLUG = "cafe-zurich";
const spec = {
  name: "Café Zürich!",
  serverSecret: 'the server\'s secret, with $HOME and "quotes"',
  app: {
    secretEnv: { MAIL_PASSWORD: "mail-password-4f1c9a77" },
    // Repeated where no secret belongs.
    env: { MAIL_URL: "smtp://ctf:mail-password-4f1c9a77@mail.test" },
  },
};

describeLab("hiveforge up --lab", () => {
  let address: string;
  let instanceId: string;
  let credentials: Required<Credentials>;
  const cloudSshPorts = async () => {
    const [firewall] = (await inClouds(SLUG)).firewalls;
    return firewall.rules.inbound
      .find(({ label }: { label: string }) => label === "ssh")
      .ports.split(/, ?/)
      .map(Number)
      .sort();
  };
  const logsIn = async (port: number) => (await sshFromPeer(`ops@${address}`, port, operatorKey(), "true")).code === 0;

  it("ends healthy, and no secret is in the output, the log, the state, user-data or a command line", async () => {
    const { result: outcome, commandLines } = await watchingCommandLines(() => hiveforge(["up", specFile(spec)]));
    const output = outcome.stdout + outcome.stderr;
    expect(outcome.code, output).toBe(0);
    expect(outcome.stdout).toContain(`https://${SLUG}.${BASE}`);
    expect(outcome.stdout).toContain("intact");
    expect(outcome.stdout).toContain(`hiveforge credentials ${SLUG}`);
    expect(output).toContain(`*.${SLUG}.${BASE} have no certificate`);

    const status = await hiveforgeJson(["status", SLUG]);
    expect(status.result.status).toBe("ACTIVE");
    [address, instanceId] = [status.result.servers[0]!.address!, status.result.servers[0]!.providerId!];
    credentials = (await hiveforgeJson<Required<Credentials>>(["credentials", SLUG])).result;

    const { env } = lab();
    const appKey = await onGuest(address, "grep ^SECRET_KEY= /opt/forge/app/.env | grep -oE '[[:alnum:]]{32,}'");
    const vpnKey = await onGuest(address, "wg show wg0 private-key");
    const secrets = [
      spec.serverSecret,
      spec.app.secretEnv.MAIL_PASSWORD,
      credentials.app.password,
      credentials.registry.password,
      appKey,
      vpnKey,
      env.LINODE_TOKEN!,
      env.CLOUDFLARE_API_TOKEN!,
    ];
    expect(commandLines).toMatch(/pulumi .*\bup\b/);
    expect(commandLines).toContain("docker-compose");
    expect(
      leaks(secrets, {
        output: output + status.stdout,
        log: JSON.stringify(auditRecords(SLUG)),
        state: textUnder(join(env.HIVEFORGE_HOME!, "stacks")),
        userData: (await lab().guests()).find(({ ipv4 }) => ipv4 === address)!.userData!,
        journal: await onGuest(address, "journalctl --no-pager"),
        commandLines,
        // The one place that must hold them, which shows that the search can find one.
        app: await onGuest(address, "cat /opt/forge/app/.env"),
      }),
    ).toEqual(["app"]);
  });

  it("serves and is hardened, seen from another machine", async () => {
    await expectServingAndHardened({ domain: `${SLUG}.${BASE}`, address, sshPort: 22, registry: credentials.registry });
    expect(await onGuest(address, "iptables -S; iptables -S DOCKER-USER")).toMatch(
      /-d 169\.254\.169\.254\/32 .*-j (REJECT|DROP)/,
    );
    expect(await onGuest(address, "sysctl -n net.ipv4.tcp_syncookies net.ipv4.conf.all.accept_redirects")).toBe("1\n0");
  });

  it("hands a command to the server's shell, and its exit code back", async () => {
    const { code, stdout } = await hiveforge(["ssh", SLUG, "--", "echo", "$USER;", "exit", "7"]);
    expect({ code, stdout }).toEqual({ code: 7, stdout: "ops\n" });
  });

  it("is carried on by plain Pulumi, which finds nothing to do", async () => {
    const stack = plainPulumi(SLUG);
    await stack.pulumi("config", "refresh", "--force");
    await stack.up("--expect-no-changes");
  });

  it("refuses a second tenant with the same slug, and a record that someone else made", async () => {
    const second = await up({ name: "Cafe Zurich" });
    expect(second.code).toBe(2);
    expect(second.stdout).toContain("Set `slug`");
    expect((await hiveforgeJson(["status", SLUG])).result).toMatchObject({ status: "ACTIVE", name: spec.name });

    const foreign = { type: "A", name: `registry.taken.${BASE}`, content: "192.0.2.7", ttl: 300 };
    await cloudApi("cloudflare", await recordsPath(), "POST", foreign);
    const clash = await up({ name: "Taken" });
    expect(clash.code).toBe(2);
    expect(clash.stdout).toContain(foreign.name);
    const stack = plainPulumi("staging");
    await stack.pulumi("stack", "init");
    stack.edit({ name: "Taken" });
    expect((await stack.attempt(["up", "--yes", "--skip-preview"])).stdout).toContain(
      `${foreign.name} (192.0.2.7) is not this tenant's`,
    );
    await stack.pulumi("stack", "rm", "--yes", "--force");
    expect(await inClouds("taken")).toMatchObject({ ...NOTHING, records: [foreign] });
  });

  it("keeps the old SSH port through both firewalls when a move cannot be confirmed", async () => {
    await lab().blockPort(address, 2200, true);
    const { code, result } = await up({ ...spec, sshPort: 2200 });
    await lab().blockPort(address, 2200, false);
    expect({ code, status: result.status, error: result.error }).toMatchObject({
      code: 1,
      status: "FAILED",
      error: { phase: "hardening", step: "sshd" },
    });
    expect(await logsIn(22)).toBe(true);
    expect(await openPorts(address, [22, 2200])).toEqual([22]);
    expect((await hiveforge(["ssh", SLUG, "--", "true"])).code).toBe(0);
    expect((await fromPeer("-f", `https://${SLUG}.${BASE}/`)).code).toBe(0);
  });

  it("moves sshd, and then closes the old port in both firewalls", async () => {
    const result = await healthy({ ...spec, sshPort: 2222 });
    expect(phasesRun(result)).toEqual(["all-in-one hardening", "all-in-one healthcheck"]);
    expect(result.servers[0]).toMatchObject({ providerId: instanceId, sshPort: 2222 });
    expect(await logsIn(2222)).toBe(true);
    expect(await cloudSshPorts()).toEqual([2222]);
    expect(await onGuest(address, "ufw status")).not.toMatch(/^(22|2200)\/tcp/m);
    expect(await onGuest(address, "cat /etc/fail2ban/jail.d/*forge*")).toMatch(/port *= *2222/);
  });

  it("under plain Pulumi, closes the old port at the next up", { tags: ["full"] }, async () => {
    const stack = plainPulumi(SLUG);
    await stack.pulumi("config", "refresh", "--force");
    const tenant = JSON.parse((await stack.attempt(["config", "get", "hiveforge:tenant"])).stdout);
    await stack.attempt(["config", "set", "--secret", "hiveforge:tenant"], {
      input: JSON.stringify({ ...tenant, sshPort: 22 }),
    });
    await stack.up();
    expect(await logsIn(22)).toBe(true);
    expect(await cloudSshPorts()).toEqual([22, 2222]);
    await stack.up();
    expect(await cloudSshPorts()).toEqual([22]);
  });

  it("exits 3 and names what is left when a delete fails, and finishes when asked again", async () => {
    const fault = await lab().addFault({
      service: "linode",
      method: "DELETE",
      path: `/linode/instances/${instanceId}$`,
      effect: "fail",
      status: 400,
    });
    const failed = await hiveforge(["destroy", SLUG, "--yes"]);
    await lab().clearFault(fault);
    const left = await inClouds(SLUG);
    expect(failed.code).toBe(3);
    expect(left.records).toEqual([]);
    expect(failed.stdout + failed.stderr).toContain(left.instances[0].label);
    expect((await hiveforgeJson(["status", SLUG])).result.leftovers).toContainEqual(
      expect.objectContaining({ kind: "instance", id: instanceId }),
    );

    expect((await destroy(SLUG)).result).toMatchObject({ status: "DESTROYED", leftovers: [], audit: { ok: true } });
    expect(await inClouds(SLUG)).toEqual(NOTHING);
  });
});
