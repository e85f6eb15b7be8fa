import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, expect } from "vitest";
import type { AuditRecord } from "../../audit/log";
import type { TenantResult } from "../../tenants/types";
import { type RunOptions, lab, run } from "./lab";

export const CHECKOUT = resolve(__dirname, "..", "..");
export const HIVEFORGE = [process.execPath, join(CHECKOUT, "dist", "cli", "main.js")];
export const BASE = "ctfhive.test";

const root = mkdtempSync(join(tmpdir(), "hf-test-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export const scratch = () => mkdtempSync(join(root, "d"));

/** The command as a user types it, outside the lab and with `--lab`. */
export function hiveforge([command, ...rest]: string[], options: RunOptions = {}) {
  const words = command === "audit" || command === "vpn" ? [command, rest.shift()!] : [command!];
  return run([...HIVEFORGE, ...words, "--lab", ...rest], { from: "host", cwd: root, ...options });
}

export async function hiveforgeJson<Result = TenantResult>(args: string[], options?: RunOptions) {
  const outcome = await hiveforge([...args, "--json"], options);
  try {
    return { ...outcome, result: JSON.parse(outcome.stdout) as Result };
  } catch {
    throw new Error(`Exit ${outcome.code} with no JSON:\n${outcome.stdout}\n${outcome.stderr}`);
  }
}

export function specFile(spec: object) {
  const path = join(scratch(), "tenant.json");
  writeFileSync(path, JSON.stringify({ baseDomain: BASE, ...spec }));
  return path;
}

export const up = (spec: object, flags: string[] = [], options?: RunOptions) =>
  hiveforgeJson(["up", specFile(spec), ...flags], options);

/** An `up` that has to succeed. */
export async function healthy(spec: object, flags: string[] = [], options?: RunOptions) {
  const { code, result, stderr } = await up(spec, flags, options);
  expect({ code, status: result.status }, `${stderr}\n${JSON.stringify(result.error)}`).toEqual({
    code: 0,
    status: "ACTIVE",
  });
  return result;
}

export const destroy = (slug: string) => hiveforgeJson(["destroy", slug, "--yes"]);

/** The phases that a run really ran, as `label phase`. */
export const phasesRun = ({ servers }: TenantResult) =>
  servers.flatMap(({ label, phases }) =>
    phases.filter(({ status }) => status === "ok" || status === "failed").map(({ name }) => `${label} ${name}`),
  );

/** Runs a script as root on a guest's console, and answers its output. It has to succeed. */
export async function onGuest(address: string, script: string) {
  const { code, stdout, stderr } = await lab().guestExec(address, ["bash", "-euo", "pipefail", "-s"], {
    input: script,
  });
  expect(code, `${script}\n${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}

/** curl on another machine, with certificates verified. */
export const fromPeer = (...args: string[]) => run(["curl", "-sS", "--max-time", "15", ...args], { from: "peer" });

/** Which of these TCP ports accept a connection from another machine. */
export async function openPorts(address: string, ports: number[]) {
  const script =
    'for port in "${@:2}"; do (timeout 2 bash -c "exec 3<>/dev/tcp/$1/$port" && echo "$port") & done; wait';
  const { stdout } = await run(["bash", "-c", script, "-", address, ...ports.map(String)], { from: "peer" });
  return stdout
    .split("\n")
    .filter(Boolean)
    .map(Number)
    .sort((a, b) => a - b);
}

export function newKey() {
  const path = join(scratch(), "id");
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path]);
  return { path, publicKey: readFileSync(`${path}.pub`, "utf8").trim() };
}

/** OpenSSH on another machine, with nothing but this key. */
export function sshFromPeer(target: string, port: number, key: string, ...rest: string[]) {
  const settings = [
    "BatchMode=yes",
    "IdentitiesOnly=yes",
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
    "ConnectTimeout=4",
    "ServerAliveInterval=2",
  ];
  return run(
    ["ssh", "-F", "none", ...settings.flatMap((each) => ["-o", each]), "-i", key, "-p", `${port}`, target, ...rest],
    { from: "peer" },
  );
}

/** Calls a cloud's API directly, as its console would. */
export async function cloudApi(
  cloud: "linode" | "hetzner" | "cloudflare",
  path: string,
  method = "GET",
  body?: object,
) {
  const { env } = lab();
  const [base, token] = {
    linode: [`${env.LINODE_URL}/v4`, env.LINODE_TOKEN],
    hetzner: [env.HCLOUD_ENDPOINT, env.HCLOUD_TOKEN],
    cloudflare: [env.CLOUDFLARE_BASE_URL, env.CLOUDFLARE_API_TOKEN],
  }[cloud];
  const data = body ? ["--json", JSON.stringify(body)] : [];
  const { code, stdout, stderr } = await run(
    ["curl", "-sS", "--fail-with-body", "-X", method, "-H", "@-", ...data, `${base}${path}`],
    {
      input: `Authorization: Bearer ${token}`,
    },
  );
  expect(code, stdout + stderr).toBe(0);
  return JSON.parse(stdout || "{}");
}

export async function recordsPath() {
  return `/zones/${(await cloudApi("cloudflare", `/zones?name=${BASE}`)).result[0].id}/dns_records`;
}

/** All that the clouds list for a slug, found by name and not by the product's own tags. Keep test slugs short. */
export async function inClouds(slug: string) {
  const named = (items: { label?: string; name?: string }[]) =>
    // eslint-disable-next-line @typescript-eslint/no-explicit-any
    items.filter(({ label, name }) => (label ?? name)!.startsWith(`hf-${slug}-`)) as any[];
  const linode = async (path: string) => named((await cloudApi("linode", `${path}?page_size=500`)).data);
  const hetzner = async (collection: string) =>
    named((await cloudApi("hetzner", `/${collection}?per_page=50`))[collection]);
  const records: { id: string; name: string; type: string; content: string; ttl: number; proxied: boolean }[] = (
    await cloudApi("cloudflare", `${await recordsPath()}?per_page=1000`)
  ).result;
  return {
    instances: [...(await linode("/linode/instances")), ...(await hetzner("servers"))],
    firewalls: [...(await linode("/networking/firewalls")), ...(await hetzner("firewalls"))],
    keys: await hetzner("ssh_keys"),
    records: records.filter(({ name }) => `.${name}`.endsWith(`.${slug}.${BASE}`)),
  };
}

export const NOTHING = { instances: [], firewalls: [], keys: [], records: [] };

export function auditRecords(
  slug: string,
  path = join(lab().env.HIVEFORGE_HOME!, "audit", `${slug}.jsonl`),
): AuditRecord[] {
  // A run may be writing what follows the last line break.
  return readFileSync(path, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
