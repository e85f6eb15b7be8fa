import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../core/home";
import type { Lab } from "../../lab";
import { installPulumi } from "../../lab/plugins/install";
import { type Postgres, startPostgres } from "../../lab/postgres";
import { type Verdict, runChain } from "./chain";
import { chainsOf } from "./plan";
import { type Storage, inDatabase } from "./storage";
import type { Case } from "./types";
import { startGuestlessWorld } from "./worlds/guestless";
import { guestWorld } from "./worlds/guests";

export interface RunOptions {
  /** Needed for cases on guests. This process has to be inside it. */
  lab?: Lab;
  jobs: number;
  report(verdict: Verdict): void;
  /** Ends the running cases after their command, and starts no more. */
  stop: AbortSignal;
}

/** The engine with the lab's plugins, and nothing of the caller's that could lead to a real cloud. */
export async function engineIn(folder: string): Promise<Environment> {
  const { HOME, XDG_CACHE_HOME, HIVEFORGE_NO_DOWNLOADS } = process.env;
  const { env } = await installPulumi(folder, process.env, console.error);
  return { HOME, XDG_CACHE_HOME, HIVEFORGE_NO_DOWNLOADS, ...env };
}

export async function runCases(cases: Case[], { lab, jobs, report, stop }: RunOptions): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "hf-campaign-"));
  let postgres: Promise<Postgres> | undefined;
  const newDatabase = async (): Promise<Storage> =>
    inDatabase((await (await (postgres ??= startPostgres())).createDatabase()).url);
  try {
    const engine = await engineIn(folder);
    const waiting = chainsOf(cases);
    const work = async (): Promise<void> => {
      for (let chain = waiting.shift(); chain && !stop.aborted; chain = waiting.shift()) {
        const world = lab && chain[0]?.onGuest ? guestWorld(lab) : await startGuestlessWorld(engine);
        await runChain(world, chain, report, stop, newDatabase).finally(() => world.close());
      }
    };
    await Promise.all(Array.from({ length: jobs }, work));
  } finally {
    await (await postgres)?.stop();
    rmSync(folder, { recursive: true, force: true });
  }
}
