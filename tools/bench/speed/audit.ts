import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { AuditLog, type CommandFields, type Verdict } from "../../../audit/log";
import { privateFolder } from "../../../core/home";
import { CLI, type BenchContext } from "./context";
import { type Sample, interleave, median, rounded, summarize } from "./figures";
import { timed } from "./timed";

export const AUDIT_GOALS = { appendRatio: 1.25, recordsPerSecond: 50_000, peakMegabytes: 150 } as const;

const BATCH = 5000;
const APPENDS = 200;
/** Makes a Node.js program say, as it exits, the most memory that the kernel ever saw it hold. */
const TELL_PEAK = `data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

export interface AuditFigures {
  records: number;
  megabytes: number;
  appendToEmptyMs: number;
  appendToFullMs: number;
  verify: { runs: number[]; recordsPerSecond: number; peakMegabytes: number };
}

const ENTRY: CommandFields = {
  kind: "command",
  server: "all-in-one",
  phase: "hardening",
  step: "file /etc/fail2ban/jail.d/forge.local",
  command: "ensure_file /etc/fail2ban/jail.d/forge.local 0644 fail2ban",
  exit_code: 0,
  changed: true,
  duration_ms: 42,
  output: "/etc/fail2ban/jail.d/forge.local is missing.",
};

export async function measureAudit(base: BenchContext, rounds: number, records = 1_000_000): Promise<AuditFigures> {
  const { signal, say } = base;
  const [folder, key] = [privateFolder(base.scratch, "audit"), randomBytes(32).toString("hex")];
  const open = (name: string): AuditLog => new AuditLog({ path: join(folder, `${name}.jsonl`), key, tenant: "bench" });

  say(`Writing an audit log of ${records} records`);
  const full = open("full");
  for (let written = 0; written < records; written += BATCH) {
    signal?.throwIfAborted();
    await full.append(...Array<CommandFields>(Math.min(BATCH, records - written)).fill(ENTRY));
  }
  const megabytes = Math.round(statSync(full.path).size / 1e6);

  const env = { ...base.env, HIVEFORGE_HOME: folder, HIVEFORGE_AUDIT_KEY: key };
  const argv = [process.execPath, "--import", TELL_PEAK, CLI, "audit", "verify", "--log", full.path, "--json"];
  const verifications: Sample[] = [];
  while (verifications.length < rounds) {
    const { seconds, stdout, lines } = await timed("audit verify", argv, { env, signal });
    const verdict = JSON.parse(stdout) as Verdict;
    if (verdict.records !== records) throw new Error(`Of ${records} records, ${verdict.records} were verified.`);
    const kibibytes = Number(lines.find(({ text }) => text.startsWith("peak "))?.text.slice("peak ".length));
    verifications.push({ seconds, peakMegabytes: (kibibytes * 1024) / 1e6 });
  }

  // Each append opens its log anew, as a hook does. The empty one has its file after a first, untimed record.
  await open("empty").append(ENTRY);
  const appends = { empty: [] as number[], full: [] as number[] };
  for (const name of interleave(["empty", "full"] as const, APPENDS).flat()) {
    const since = performance.now();
    await open(name).append(ENTRY);
    appends[name].push(performance.now() - since);
  }

  const { runs, median: seconds, peakMegabytes } = summarize(verifications);
  return {
    records,
    megabytes,
    appendToEmptyMs: rounded(median(appends.empty)),
    appendToFullMs: rounded(median(appends.full)),
    verify: { runs, recordsPerSecond: Math.floor(records / seconds), peakMegabytes },
  };
}
