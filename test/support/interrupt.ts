import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { AuditRecord } from "../../audit/log";
import { lab, waitFor } from "./lab";
import { auditRecords } from "./tenants";

const recordsSoFar = (slug: string) =>
  existsSync(join(lab().env.HIVEFORGE_HOME!, "audit", `${slug}.jsonl`)) ? auditRecords(slug) : [];

/** Runs a command in the lab, and signals its process group once it has added a matching record to the tenant's log. */
export async function interruptAt(
  argv: string[],
  {
    slug,
    at,
    signal,
    cwd,
  }: { slug: string; at: (record: AuditRecord) => boolean; signal: NodeJS.Signals; cwd?: string },
) {
  const known = recordsSoFar(slug).length;
  const [file = "", ...args] = lab().command(argv);
  const child = spawn(file, args, { env: lab().env, cwd, detached: true, stdio: "ignore" });
  const closed = once(child, "close");
  await waitFor("the record to interrupt at", 600, () => {
    if (child.exitCode !== null) throw new Error(`${argv.join(" ")} ended first, with ${child.exitCode}.`);
    return recordsSoFar(slug).slice(known).some(at);
  });
  process.kill(-child.pid!, signal);
  await closed;
}
