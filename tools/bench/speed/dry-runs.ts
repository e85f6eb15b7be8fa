import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TenantResult } from "../../../tenants/types";
import { type BenchContext, runHiveforge } from "./context";
import { type Sample, type Summary, interleave, summarize } from "./figures";
import { tenantInput } from "./tenant";

export interface DryRuns {
  oneServer: Summary;
  fiveServers: Summary;
  fiftyServers: Summary;
}

export async function measureDryRuns(base: BenchContext, rounds: number): Promise<DryRuns> {
  const file = join(base.scratch, "dry-run.json");
  const env = { ...base.env, HIVEFORGE_HOME: join(base.scratch, "dry-runs") };
  const play = async (servers: number): Promise<Sample & { servers: number }> => {
    writeFileSync(file, JSON.stringify(tenantInput(servers)));
    const { seconds, peakMegabytes, stdout } = await runHiveforge({ ...base, env }, "up", file, "--dry-run", "--json");
    const played = (JSON.parse(stdout) as TenantResult).servers.length;
    if (played !== servers) throw new Error(`A dry run of ${servers} servers played ${played}.`);
    return { servers, seconds, peakMegabytes };
  };

  base.say("Timing dry runs");
  await play(1);
  const samples: Awaited<ReturnType<typeof play>>[] = [];
  for (const servers of interleave([1, 5, 50], rounds).flat()) samples.push(await play(servers));
  const of = (servers: number): Summary => summarize(samples.filter((sample) => sample.servers === servers));
  return { oneServer: of(1), fiveServers: of(5), fiftyServers: of(50) };
}
