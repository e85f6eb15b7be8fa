import type { Command } from "commander";
import { statSync } from "node:fs";
import { dirname, parse, resolve } from "node:path";
import { isMapping } from "../../core/data";
import { InputError, refuseAny } from "../../core/errors";
import { mergeBases } from "../../spec/extends";
import { readSpecFile } from "../../spec/file";
import { parseSpec } from "../../spec/parse";
import { MAX_SPARES, spareProblems } from "../../spec/spare";
import type { SparesResult } from "../../tenants/spares/types";
import { readingOptions } from "../call-library";
import { bringLabUp, mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import { EXIT, type Invocation } from "../invocation";
import { subcommand } from "../options";
import { changeLines, spareLines } from "../report/spares";
import { wholeNumber } from "../service";

const AFTERWARDS = "Servers may be left and billed: `hiveforge spares list` shows them, and `drain` deletes them.";

export function define(command: Command, invocation: Invocation): void {
  const about = (name: string, description: string): Command =>
    subcommand(command, name, description).option("--lab", "the spares of the local lab");

  command.description("Keep servers booted, hardened and holding the app's images, for new tenants to take.");
  about("fill", "Make a pool hold so many spares, and replace those that are dead or old. They are billed.")
    .argument("<file>", "a tenant or a tier's template, in YAML or JSON")
    .requiredOption("--count <number>", "how many spares the pool is to have", wholeNumber(0, MAX_SPARES))
    .option("--pool <name>", "the pool's name (default: the tenant's slug, or a template's file name)")
    .action((file: string, flags: { count: number; pool?: string }) => fill(invocation, file, flags));
  about("list", "List the spares, and what they cost.").action(async () => {
    if (mustEnterLab(invocation)) return rerunInLab(invocation);
    const { listSpares } = await import("../../tenants/spares/list.js");
    const list = await listSpares(readingOptions(invocation));
    invocation.report(list, spareLines(list));
  });
  about("drain", "Delete the spares, and confirm that they are gone.")
    .option("--pool <name>", "only those of this pool")
    .option("--force", "go on although the cloud lists nothing of a spare's")
    .action(async ({ pool, force }: { pool?: string; force?: boolean }) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { drainSpares } = await import("../../tenants/spares/index.js");
      const { env } = invocation;
      report(
        invocation,
        await watchRun(invocation, AFTERWARDS, (watch) => drainSpares({ env, pool, force, ...watch })),
      );
    });
}

async function fill(invocation: Invocation, file: string, flags: { count: number; pool?: string }): Promise<void> {
  const [{ env }, folder] = [invocation, dirname(resolve(file))];
  const { input, origins } = mergeBases(readSpecFile(file), { folder, env });
  // A tier's template has no name.
  const named = isMapping(input) ? { name: parse(file).name, ...input } : input;
  const spec = parseSpec(named, { folder, env, origins, keyOptional: true, onUnreadSecret: () => undefined });
  // Before the lab is started or the Pulumi SDK is loaded.
  refuseAny(spareProblems(spec));
  if (mustEnterLab(invocation)) {
    if (!statSync(file).isFile()) {
      throw InputError.at(file, "is a pipe, which cannot be read again inside the lab. Save the spec to a file.");
    }
    return rerunInLab(invocation, { lab: await bringLabUp(invocation) });
  }
  const { fillPool } = await import("../../tenants/spares/index.js");
  const { count, pool } = flags;
  report(invocation, await watchRun(invocation, AFTERWARDS, (watch) => fillPool(spec, { env, count, pool, ...watch })));
}

function report(invocation: Invocation, result: SparesResult): void {
  const exitCode = result.leftovers.length > 0 ? EXIT.leftovers : result.error ? EXIT.failed : EXIT.done;
  invocation.reportEnd(result, changeLines(result), exitCode);
}
