import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { describeLab, lab } from "../support/lab";
import { expectServingAndHardened, leaks } from "../support/outside";
import { plainPulumi } from "../support/pulumi";
import {
  BASE,
  NOTHING,
  auditRecords,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  phasesRun,
  scratch,
  specFile,
} from "../support/tenants";

const SLUG = "staging";
const intentsAfter = (seq: number) =>
  auditRecords(SLUG)
    .filter((record) => record.seq >= seq && record.kind === "intent")
    .map(({ phase }) => phase);

describeLab("plain Pulumi on the staging stack", () => {
  const stack = plainPulumi("staging");
  let outputs: Awaited<ReturnType<typeof stack.outputs>>;
  let printed = "";

  beforeAll(() => stack.pulumi("stack", "init"));

  it("previews a new tenant without creating or recording anything", async () => {
    const preview = await stack.pulumi("preview");
    for (const phase of ["ready", "system", "packages", "hardening", "services", "tls", "healthcheck"]) {
      expect(preview).toMatch(new RegExp(`command:remote:Command +tenant-all-in-one-${phase} +create`));
    }
    expect(await inClouds(SLUG)).toEqual(NOTHING);
    expect(() => auditRecords(SLUG)).toThrow(/ENOENT/);
  });

  it("builds a healthy, hardened server, with LINODE_API_TOKEN alone", async () => {
    const withOtherName = 'export LINODE_API_TOKEN="$LINODE_TOKEN"; unset LINODE_TOKEN; exec "$@"';
    const { code, stdout, stderr } = await stack.attempt(["up", "--yes", "--skip-preview"], {}, [
      "sh",
      "-c",
      withOtherName,
      "-",
    ]);
    printed = stdout + stderr;
    expect(code, printed).toBe(0);
    outputs = await stack.outputs();
    expect(outputs).toMatchObject({ slug: SLUG, url: `https://${SLUG}.${BASE}`, registry: `registry.${SLUG}.${BASE}` });
    const [server] = outputs.servers;
    expect(server.probes).toEqual({ docker: true, app_https: true, app_tls: true, registry_v2: true, wireguard: true });
    expect(await onGuest(server.address, "cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub")).toBe(server.hostKey);
    expect(await onGuest(server.address, "cat /etc/forge/onboarded")).toContain(server.fingerprint);
    await expectServingAndHardened({
      domain: `${SLUG}.${BASE}`,
      address: server.address,
      sshPort: 22,
      registry: outputs.credentials.registry,
    });
  });

  it("names the server in DNS, unproxied, on both address families", async () => {
    const { records, instances } = await inClouds(SLUG);
    const names = ["", "*."].map((prefix) => `${prefix}${SLUG}.${BASE}`);
    const [ipv4, ipv6] = [instances[0].ipv4[0], instances[0].ipv6.replace("/128", "")];
    expect(
      records.map(({ name, type, content, ttl, proxied }) => `${name} ${type} ${content} ${ttl} ${proxied}`).sort(),
    ).toEqual(names.flatMap((name) => [`${name} A ${ipv4} 60 false`, `${name} AAAA ${ipv6} 60 false`]).sort());
  });

  it("finds the baseline in place from first boot, but for what it changes in packages' own files and the host name's", () => {
    const baseline = auditRecords(SLUG).filter(
      ({ kind, phase, errand }) => kind === "command" && !errand && /system|packages|hardening/.test(`${phase}`),
    );
    expect(baseline.length).toBeGreaterThan(10);
    expect(baseline.filter(({ changed }) => changed).map(({ step }) => step)).toEqual([
      "sysctl",
      "file modes",
      "file /etc/cloud/cloud.cfg.d/99-forge-hostname.cfg",
    ]);
  });

  it("records each phase's intent and then every step, in one run that verifies", async () => {
    const records = auditRecords(SLUG);
    expect(intentsAfter(0)).toEqual(["ready", "system", "packages", "hardening", "services", "tls", "healthcheck"]);
    for (const intent of records.filter(({ kind }) => kind === "intent")) {
      const results = records.filter(
        ({ kind, phase, errand, seq }) => kind === "command" && phase === intent.phase && !errand && seq > intent.seq,
      );
      expect(results.map(({ step, command }) => ({ step, command }))).toEqual(intent.steps);
    }
    expect(records.find(({ step }) => step === "cloud-init")!.output).toContain("status: done");
    expect(new Set(records.map(({ run }) => run)).size).toBe(1);
    expect(records[outputs.audit.seq]!.sig).toBe(outputs.audit.sig);
    expect((await hiveforge(["audit", "verify", SLUG])).code).toBe(0);
  });

  it("changes nothing on a second up, from another folder too", async () => {
    const before = auditRecords(SLUG).length;
    await stack.up("--expect-no-changes");
    await plainPulumi("staging").up("--expect-no-changes");
    expect(auditRecords(SLUG)).toHaveLength(before);
  });

  it("is carried on by the command, which finds nothing to do", async () => {
    const result = await healthy(stack.tenant(), [], { cwd: scratch() });
    expect(phasesRun(result)).toEqual([]);
    expect(result).toMatchObject({ stack: "staging", servers: [{ providerId: outputs.servers[0].providerId }] });
    await stack.up("--expect-no-changes");
  });

  it("previews an edit by phase and file, with no secret, no record and no SSH", async () => {
    const before = auditRecords(SLUG).length;
    const { address } = outputs.servers[0];
    stack.edit({ app: { env: { WORKERS: "3" } } });
    await lab().blockPort(address, 22, true);
    const preview = await stack.pulumi("preview", "--diff").finally(() => lab().blockPort(address, 22, false));
    printed += preview;
    const phases = [...preview.matchAll(/Command::tenant-all-in-one-(\w+)/g)].map(([, phase]) => phase);
    expect([...new Set(phases)].sort()).toEqual(["healthcheck", "services"]);
    expect(preview).toMatch(/~ .*file \/opt\/forge\/app\/\.env/);
    expect(preview).not.toContain("linode:index");

    const own = await hiveforge(["preview", specFile(stack.tenant()), "--markdown"]);
    printed += own.stdout;
    expect(own.stdout, own.stderr).toContain("| would change | 2 phases to run | no change |");
    expect(own.stdout).toContain("+WORKERS=3\n");
    expect(auditRecords(SLUG)).toHaveLength(before);
  });

  it("stops before any command when the audit key or the log is not the stack's", async () => {
    const before = auditRecords(SLUG).length;
    const otherLog = join(scratch(), "other.jsonl");
    const upWith = async (variable: string) => {
      const { code, stdout, stderr } = await stack.attempt(["up", "--yes", "--skip-preview"], {}, ["env", variable]);
      expect(code).not.toBe(0);
      return stdout + stderr;
    };
    expect(await upWith("HIVEFORGE_AUDIT_KEY=somebody-else's-key-0123456789")).toContain("Bring over the key");
    expect(await upWith(`HIVEFORGE_AUDIT_LOG=${otherLog}`)).toContain("Copy the log");
    expect(() => readFileSync(otherLog)).toThrow(/ENOENT/);
    expect(auditRecords(SLUG)).toHaveLength(before);
  });

  it("reruns only services and the health check for one changed value", async () => {
    const before = auditRecords(SLUG).length;
    printed += await stack.up();
    expect(intentsAfter(before)).toEqual(["services", "healthcheck"]);
    const container = "$(docker ps -qf label=com.docker.compose.project=forge-app)";
    expect(
      await onGuest(outputs.servers[0].address, `docker inspect -f '{{json .Config.Env}}' ${container}`),
    ).toContain('"WORKERS=3"');
  });

  it("refuses an edit that would replace the server", async () => {
    const { servers } = stack.tenant();
    stack.edit({ servers: [{ ...servers[0], region: "eu-west" }] });
    const { code, stdout, stderr } = await stack.attempt(["up", "--yes", "--skip-preview"]);
    stack.edit({ servers });
    expect(code).not.toBe(0);
    expect(stdout + stderr).toContain("hiveforge:allowReplace");
    expect((await inClouds(SLUG)).instances).toMatchObject([
      { region: "us-east", id: Number(outputs.servers[0].providerId) },
    ]);
  });

  it("has printed no secret", () => {
    const { credentials, sshPrivateKey } = outputs;
    expect(
      leaks([credentials.app.password, credentials.registry.password, sshPrivateKey.split("\n")[4]], { printed }),
    ).toEqual([]);
  });

  it("destroys all of it even with the server dead, and keeps the log", async () => {
    await lab().killGuest(outputs.servers[0].address);
    await stack.pulumi("destroy", "--yes", "--skip-preview");
    expect(await inClouds(SLUG)).toEqual(NOTHING);
    expect((await hiveforgeJson(["status", SLUG])).result).toMatchObject({ status: "DESTROYED", audit: { ok: true } });
    await stack.pulumi("stack", "rm", "--yes");
  });
});
