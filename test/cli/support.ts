import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { onTestFinished } from "vitest";
import { Invocation } from "../../cli/invocation";
import { runCommand } from "../../cli/program";
import type { TenantResult } from "../../tenants/types";

export const ROOT = join(__dirname, "..", "..");
export const ACME = join(ROOT, "examples", "acme.yaml");
export const MAIN = join(ROOT, "dist", "cli", "main.js");

/** An output stream that keeps what it is given. */
export class Capture extends Writable {
  text = "";

  constructor(terminal?: { columns: number; rows: number }) {
    super({ decodeStrings: false });
    if (terminal) Object.assign(this, { isTTY: true, ...terminal });
  }

  override _write(chunk: string, _encoding: string, done: () => void) {
    this.text += chunk;
    done();
  }
}

/** A home and a working folder of the test's own, and the command run in this process against them. */
export function workspace(settings: Record<string, string> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "hiveforge-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const home = join(folder, "home");
  const env = { PATH: process.env.PATH, HIVEFORGE_HOME: home, XDG_CACHE_HOME: join(folder, "cache"), ...settings };

  const write = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  /** With `typed`, standard input is a terminal on which that is typed. */
  const run = async (argv: string[], { typed, stdout = new Capture() }: { typed?: string; stdout?: Capture } = {}) => {
    const stderr = new Capture();
    const stdin = Object.assign(Readable.from(typed ? [typed] : []), { isTTY: typed !== undefined });
    const code = await runCommand(new Invocation(argv, { env, stdin, stdout, stderr }));
    return { code, out: stdout.text, err: stderr.text };
  };
  return { folder, home, env, write, run };
}

export function tenantResult(changes: Partial<TenantResult> = {}): TenantResult {
  return {
    status: "ACTIVE",
    slug: "acme-training",
    name: "Acme Training",
    url: "https://acme-training.ctfhive.test",
    servers: [
      {
        ...{
          label: "web",
          role: "all-in-one",
          cloud: "linode",
          providerId: "4711",
          address: "192.0.2.7",
          sshPort: 2222,
        },
        phases: [{ name: "ready", status: "ok", durationMs: 1200, steps: [] }],
        probes: [{ name: "app_https", ok: true, detail: "200" }],
      },
    ],
    error: null,
    leftovers: [],
    warnings: [],
    audit: { path: "/logs/acme-training.jsonl", ok: true, records: 42, verdict: "intact" },
    ...changes,
  };
}
