import { type Command, Option } from "commander";
import { createInterface } from "node:readline";
import { InputError } from "../../core/errors";
import type { Rollout, RolloutPlan, SteerOptions } from "../../tenants/rollout";
import {
  DEFAULT_WATCH_SECONDS,
  DEFAULT_WAVE_SIZE,
  MAX_WATCH_SECONDS,
  MAX_WAVE_SIZE,
} from "../../tenants/rollout/limits";
import { SECRET_CHOICES } from "../../tenants/rotation/names";
import type { ProgressEvent } from "../../tenants/types";
import { requireYesOrTerminal } from "../confirm";
import { bringLabUp, mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import type { Invocation } from "../invocation";
import { collect, jsonOption, tenantArgument } from "../options";
import { listLines, planLines, rolloutExitCode, rolloutLines } from "../report/rollout";
import { parseSeconds, secondsOf } from "../seconds";
import { wholeNumber } from "../service";

interface Flags {
  all?: boolean;
  except?: string[];
  repair?: boolean;
  reboot?: boolean;
  rotate?: string[];
  waveSize?: number;
  watch?: number;
  preview?: boolean;
  yes?: boolean;
  dryRun?: boolean;
}

type Library = typeof import("../../tenants/rollout");

const ID_HELP = "from `hiveforge rollout list` (default: the latest)";
const library = (): Promise<Library> => import("../../tenants/rollout/index.js");

const LONGEST_HOLD_SECONDS = 365 * 86_400;

function watchSeconds(text: string): number {
  if (/^0s?$/.test(text)) return 0;
  return parseSeconds(text, "--watch", MAX_WATCH_SECONDS);
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Change many tenants: one canary, then waves, each watched from outside. The first failure stops it.")
    .argument("[files...]", "tenants in YAML or JSON; the first that is healthy is the canary")
    .option("--all", "also every tenant that no file names, with the spec that it has")
    .option("--except <slug>", "leave a tenant out this once; may be repeated", collect)
    .option("--repair", "also put right what has drifted on the servers")
    .addOption(new Option("--reboot", "restart the tenants' servers, and apply no spec").conflicts("repair"))
    .addOption(
      new Option(
        "--rotate <secrets>",
        `replace these, and apply no spec; with commas, of: ${SECRET_CHOICES.join(", ")}`,
      )
        .argParser(collect)
        .conflicts(["repair", "reboot"]),
    )
    .option("--wave-size <count>", `tenants in a wave (default: ${DEFAULT_WAVE_SIZE})`, wholeNumber(1, MAX_WAVE_SIZE))
    .option("--watch <time>", `how long each is watched (default: ${DEFAULT_WATCH_SECONDS}s)`, watchSeconds)
    .option("--preview", "only show what would change")
    .option("-y, --yes", "do not ask")
    .addOption(new Option("--dry-run", "rehearse against fake servers; changes nothing").conflicts("lab"))
    .option("--lab", "the tenants are in the local lab")
    .addOption(jsonOption())
    .configureHelp({ showGlobalOptions: true })
    // The options above are this command's, wherever on the line they stand.
    .hook("preAction", () => void (invocation.lab ||= command.opts().lab === true))
    .action((files: string[], flags: Flags) => start(invocation, files, flags));
  defineSteering(command, invocation);
  defineHolds(command, invocation);
}

/** Several tenants run at once, so each event names its own. */
function named(event: ProgressEvent): ProgressEvent {
  const { slug } = event;
  if (event.type === "phase") return { ...event, server: `${slug} ${event.server}` };
  if (event.type === "resource") return { ...event, what: `${event.what} of ${slug}` };
  return !slug || event.message.includes(slug) ? event : { ...event, message: `${slug}: ${event.message}` };
}

function watched<T>(
  invocation: Invocation,
  { dryRun }: Flags,
  work: (options: SteerOptions) => Promise<T>,
): Promise<T> {
  return watchRun(invocation, "`hiveforge rollout resume` carries on.", ({ signal, onProgress }) =>
    work({ env: invocation.env, dryRun, signal, onProgress: (event) => onProgress(named(event)) }),
  );
}

function reportEnd(invocation: Invocation, { dryRun }: Flags, rollout: Rollout): void {
  invocation.reportEnd(rollout, rolloutLines(rollout, { lab: invocation.lab, dryRun }), rolloutExitCode(rollout));
}

async function ask({ err, stdin }: Invocation, question: string, signal?: AbortSignal): Promise<void> {
  err.write(`${question} Type yes to go on: `);
  const answers = createInterface({ input: stdin, terminal: false, signal });
  const answer = await answers[Symbol.asyncIterator]().next();
  answers.close();
  if (answer.done) err.line();
  if (answer.done || answer.value.trim() !== "yes") {
    throw InputError.at("confirmation", 'that is not "yes". Nothing was changed.');
  }
}

async function start(invocation: Invocation, files: string[], flags: Flags): Promise<void> {
  if (files.length === 0 && !flags.all) {
    throw InputError.at("usage", "Name the tenants' files, or pass --all. See `hiveforge rollout --help`.");
  }
  const secrets =
    flags.rotate && (await import("../../tenants/rotation/plan.js")).readSecrets(flags.rotate, "--rotate");
  const isAgreed = flags.yes || flags.dryRun || flags.preview;
  requireYesOrTerminal(invocation, isAgreed, "roll out");
  if (mustEnterLab(invocation)) return rerunInLab(invocation, { lab: await bringLabUp(invocation) });

  const { previewRollout, rollOut } = await library();
  const selection = { files, all: flags.all, except: flags.except };
  const action = secrets ? "rotate" : flags.reboot ? "reboot" : flags.repair ? "repair" : "up";
  const settings = { action, secrets, waveSize: flags.waveSize, watchSeconds: flags.watch } as const;
  if (flags.preview) {
    const plan = await watched(invocation, flags, (options) => previewRollout(selection, { ...options, ...settings }));
    return invocation.report(plan, planLines(plan));
  }
  const rollout = await watched(invocation, flags, (options) => {
    const confirm = async (plan: RolloutPlan): Promise<void> => {
      invocation.err.lines(planLines(plan));
      if (isAgreed || plan.tenants.every(({ outcome }) => outcome === "skipped")) return;
      const stakes = secrets?.includes("server-secret") ? " A new server secret changes every team's flags." : "";
      await ask(
        invocation,
        `This ${flags.reboot ? "reboots" : "changes"} ${invocation.lab ? "lab" : "live"} tenants.${stakes}`,
        options.signal,
      );
    };
    return rollOut(selection, { ...options, ...settings, confirm });
  });
  reportEnd(invocation, flags, rollout);
}

/** Adds a command under `rollout`, which runs inside the lab if it is about the lab. */
function under<Args extends unknown[]>(
  invocation: Invocation,
  command: Command,
  action: (flags: Flags, ...args: Args) => Promise<void>,
): void {
  command.action(async (...args: unknown[]) => {
    const flags = command.optsWithGlobals<Flags>();
    // These were fixed when the rollout was planned, and one that is ignored might have been meant to spare a tenant.
    const { all, except, repair, reboot, rotate, waveSize, watch, preview } = flags;
    const [given] = Object.entries({
      all,
      except,
      repair,
      reboot,
      rotate,
      "wave-size": waveSize,
      watch,
      preview,
    }).filter(([, value]) => value !== undefined);
    if (given) throw InputError.at(`--${given[0]}`, `is for a new rollout, not for \`${command.name()}\`. Remove it.`);
    return mustEnterLab(invocation) ? rerunInLab(invocation) : action(flags, ...(args as Args));
  });
}

function defineSteering(parent: Command, invocation: Invocation): void {
  const { env } = invocation;
  const add = (name: string, description: string, action: (flags: Flags, id?: string) => Promise<void>): void =>
    under(invocation, parent.command(name).description(description).argument("[id]", ID_HELP), action);
  const show = ({ dryRun }: Flags, rollout: Rollout): void =>
    invocation.report(rollout, rolloutLines(rollout, { lab: invocation.lab, dryRun }));

  add("resume", "Go on with a rollout that has stopped, trying what failed again.", async (flags, id) => {
    const { resumeRollout } = await library();
    reportEnd(invocation, flags, await watched(invocation, flags, (options) => resumeRollout(id, options)));
  });
  add("revert", "Give the tenants that a rollout changed their earlier specs.", async (flags, id) => {
    const { revertRollout } = await library();
    reportEnd(invocation, flags, await watched(invocation, flags, (options) => revertRollout(id, options)));
  });
  add("cancel", "Start no more of a rollout's tenants. What it has changed stays.", async (flags, id) =>
    show(flags, await (await library()).cancelRollout(id, { env, dryRun: flags.dryRun })),
  );
  add("status", "Show a rollout, and each tenant's outcome.", async (flags, id) =>
    show(flags, await (await library()).rolloutStatus(id, { env, dryRun: flags.dryRun })),
  );
  under(invocation, parent.command("list").description("List the rollouts and the holds."), async ({ dryRun }) => {
    const { listHolds, listRollouts } = await library();
    const [rollouts, holds] = [await listRollouts({ env, dryRun }), await listHolds({ env })];
    invocation.report({ rollouts, holds }, listLines(rollouts, holds));
  });
}

function defineHolds(parent: Command, invocation: Invocation): void {
  const { env } = invocation;
  const refuseDryRun = ({ dryRun }: Flags): void => {
    if (dryRun) throw InputError.at("--dry-run", "does not go with a hold, which is always real. Remove it.");
  };
  const hold = parent
    .command("hold")
    .description("Keep a tenant out of every rollout, as during a live event.")
    .addArgument(tenantArgument("<tenant>"))
    .requiredOption("--reason <text>", "shown wherever it is skipped")
    .option(
      "--for <time>",
      "such as 8h or 2d (default: until it is released)",
      secondsOf("--for", LONGEST_HOLD_SECONDS),
    );
  under(invocation, hold, async (flags, slug: string, own: { reason: string; for?: number }) => {
    refuseDryRun(flags);
    const until = own.for === undefined ? undefined : new Date(Date.now() + own.for * 1000).toISOString();
    const held = await (await library()).holdTenant(slug, { env, reason: own.reason, until });
    invocation.report({ slug, hold: held }, [`${slug} is held out of rollouts until ${until ?? "it is released"}.`]);
  });

  const release = parent.command("release").description("End a tenant's hold.").addArgument(tenantArgument("<tenant>"));
  under(invocation, release, async (flags, slug: string) => {
    refuseDryRun(flags);
    await (await library()).releaseHold(slug, { env });
    invocation.report({ slug, hold: null }, [`${slug} takes part in rollouts again.`]);
  });
}
