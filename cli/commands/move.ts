import { type Command, Option } from "commander";
import { existsSync, statSync } from "node:fs";
import { InputError } from "../../core/errors";
import type { SpecRequest } from "../../spec/defaults";
import type { MoveResult } from "../../tenants/move/types";
import { changeTenant, readTenant } from "../call-library";
import { confirmBySlug, requireYesOrTerminal } from "../confirm";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { jsonOption, labOption, slugOfArgument } from "../options";
import { suggest } from "../report/advice";
import { repoOption } from "../report/backup";
import { deletionWarning, planLines, reportMove } from "../report/move";
import { parseSeconds } from "../seconds";

interface Flags {
  preview?: boolean;
  finish?: boolean;
  abandon?: boolean;
  repo?: string;
  drain?: number;
  partial?: boolean;
  force?: boolean;
  rollback: boolean;
  yes?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description(
      "Take a tenant to the cloud, region, plan or image that its file now names, with its data. The old server serves meanwhile, and is deleted last.",
    )
    .argument("<file>", "the tenant's spec; with --finish or --abandon, its slug will do")
    .addOption(
      new Option("--preview", "show what it would do and cost, and change nothing").conflicts(["finish", "abandon"]),
    )
    .option("--finish", "carry on a move that was interrupted")
    .addOption(new Option("--abandon", "stay on the old server, and delete the new one").conflicts("finish"))
    .addOption(repoOption())
    .option("--drain <time>", "how long the old server forwards once DNS has changed (default: the TTL)", drainSeconds)
    .option("--partial", "move even though the server has data that a move does not carry")
    .option("--force", "delete the old server even though a name or a proxy still points at it, or the probes fail")
    .option("--no-rollback", "keep the new server if the move fails")
    .option("-y, --yes", "do not ask for the slug")
    .addOption(labOption())
    .addOption(jsonOption())
    .action(async (file: string, flags: Flags) => {
      const isEnding = flags.finish || flags.abandon;
      if (!isEnding && !flags.preview) requireYesOrTerminal(invocation, flags.yes, "move a tenant");
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      await (isEnding ? end(invocation, file, flags) : begin(invocation, file, flags));
    });
}

const drainSeconds = (text: string): number => (/^0s?$/.test(text.trim()) ? 0 : parseSeconds(text, "--drain"));

function optionsOf({ repo, drain, partial, force, rollback }: Flags): object {
  return { repository: repo, drainSeconds: drain, partial, force, rollback };
}

async function requestIn(file: string, { env }: Invocation): Promise<SpecRequest> {
  if (!existsSync(file) && /^[a-z0-9-]+$/.test(file)) {
    throw InputError.at(
      file,
      "is no file. A move begins with the tenant's spec; a slug goes with --finish or --abandon.",
    );
  }
  const { checkUpInput } = await import("../up-input.js");
  return checkUpInput(file, { rollback: true }, { env, entering: false }).request;
}

async function begin(invocation: Invocation, file: string, flags: Flags): Promise<void> {
  const request = await requestIn(file, invocation);
  const { slug } = request.spec;
  const { move, planMoveOf } = await import("../../tenants/move/index.js");
  if (flags.preview || !flags.yes) {
    const plan = await readTenant(invocation, slug, (options) =>
      planMoveOf(request, { ...optionsOf(flags), ...options }),
    );
    if (flags.preview) return invocation.reportEnd(plan, planLines(plan), EXIT.done);
    if (plan.servers.length > 0 && !plan.isUnderWay) {
      for (const line of planLines(plan)) invocation.err.line(line);
      await confirmBySlug(invocation, slug, deletionWarning(plan, invocation.lab), "Nothing was moved.");
    }
  }
  await change(invocation, slug, (options) => move(request, { ...optionsOf(flags), ...options }));
}

async function end(invocation: Invocation, given: string, flags: Flags): Promise<void> {
  const isFile = statSync(given, { throwIfNoEntry: false })?.isFile() || /[/\\]|\.(ya?ml|json)$/i.test(given);
  const slug = isFile ? (await requestIn(given, invocation)).spec.slug : slugOfArgument(given);
  const { abandonMove, finishMove } = await import("../../tenants/move/index.js");
  await change(invocation, slug, (options) =>
    flags.abandon ? abandonMove(slug, options) : finishMove(slug, { ...optionsOf(flags), ...options }),
  );
}

async function change(
  invocation: Invocation,
  slug: string,
  work: Parameters<typeof changeTenant<MoveResult>>[3],
): Promise<void> {
  const afterwards = `No data is lost, but two servers may be billed: \`${suggest(invocation, "status", slug)}\` says how to go on.`;
  reportMove(invocation, await changeTenant(invocation, slug, afterwards, work));
}
