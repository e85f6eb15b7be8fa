import { type Command, Option } from "commander";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { InputError, messageOf, unlessThrows } from "../../core/errors";
import { prepareKeys } from "../../engine/storage/keys";
import { runningLab } from "../../lab";
import { noWindowFor, windowNeeds } from "../../spec/enrollment-window";
import type { TenantSpec } from "../../spec/types";
import type { CommonOptions, TenantResult } from "../../tenants/types";
import { bringLabUp, mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import type { Invocation } from "../invocation";
import { collect, jsonOption } from "../options";
import { suggest } from "../report/advice";
import { reportRun } from "../report/run";
import { FILE_HELP, addSpecFlags } from "../spec-flags";
import { TOKEN_VARIABLES, tokenSettings, withoutToken } from "../token";
import type { UpFlags } from "../up-input";

export function define(command: Command, invocation: Invocation): void {
  addSpecFlags(command)
    .description("Create a tenant, or bring it in line with its spec. An unchanged spec changes nothing.")
    .argument("[file]", `${FILE_HELP}, or change the one that exists`)
    .addOption(new Option("--dry-run", "rehearse every phase against a fake server; creates nothing").conflicts("lab"))
    .option("--lab", "build the tenant in the local lab, starting that if it is down")
    .option("--destroy", "tear a new tenant down again after a successful run")
    .option("--no-rollback", "keep what a failed run created")
    .option("--no-spare", "build a new tenant's servers, even if a spare fits it")
    .option("--repair", "put right what has drifted on the servers")
    .option("--overwrite", "let the file undo edits that were made through the API")
    .option("--rename", "let the tenant that holds this slug take a new name or base domain")
    .option(
      "--allow-replace <label>",
      "let an edit replace or remove this server, disk and all; may be repeated",
      collect,
    )
    .option("--audit-log <path>", "the tenant's audit log (default: a file under $HIVEFORGE_HOME)")
    .option("--token <token>", `the cloud's API token; ${TOKEN_VARIABLES.join(" or ")} is safer`)
    .addOption(jsonOption())
    .action((file: string | undefined, flags: UpFlags) => up(invocation, file, flags));
}

async function up(invocation: Invocation, file: string | undefined, flags: UpFlags): Promise<void> {
  const entering = mustEnterLab(invocation);
  // The input is checked inside too. Here that only spares a lab's start, a pipe and a token on the command line.
  const mayGoStraightIn = entering && flags.token === undefined && unlessThrows(() => statSync(file ?? "").isFile());
  const lab = mayGoStraightIn ? await runningLab(invocation.env) : undefined;
  if (lab) return rerunInLab(invocation, { lab });

  if (!entering && !flags.dryRun) prepareKeys(invocation.env);
  const { checkUpInput } = await import("../up-input.js");
  const stored = file === undefined && !flags.dryRun ? await storedInputFor(invocation, flags) : undefined;
  const { request, operatorKey } = checkUpInput(file, flags, { env: invocation.env, entering, stored });
  const { spec } = request;
  const token = tokenSettings(invocation, flags.token, spec);
  if (entering) {
    // A lab that is down has no window and no tenant, and starting it may take minutes.
    if (spec.enrollment === "required" && !(await runningLab(invocation.env))) {
      throw noWindowFor(windowNeeds(undefined, spec, []), "hiveforge lab exec -- hiveforge enroll open");
    }
    const argv = withoutToken(invocation.argv);
    return rerunInLab(invocation, { lab: await bringLabUp(invocation), argv, env: token });
  }

  const env = { ...invocation.env, ...token };
  const place = { lab: invocation.lab, dryRun: flags.dryRun, auditLog: flags.auditLog };
  const afterwards = flags.dryRun
    ? "Nothing was created."
    : `Servers may be left and billed: see \`${suggest(place, "status", spec.slug)}\`, then run the same \`up\` ` +
      `to carry on, or \`${suggest(place, "destroy", spec.slug)}\`.`;

  const { provision } = await import("../../tenants/provision.js");
  const precondition = (found: TenantSpec | undefined): void => {
    if (flags.destroy && found) {
      const message = `is for a trial, and ${spec.slug} exists already. Use another --slug, or \`${suggest(place, "destroy", spec.slug)}\` if you mean to delete it.`;
      throw InputError.at("--destroy", message);
    }
    if (file === undefined && !isDeepStrictEqual(found, stored)) {
      const message = `Another run has just changed ${spec.slug}. Run this again, to change what it left.`;
      throw InputError.at("tenant", message);
    }
  };
  const result = await watchRun(invocation, afterwards, async ({ onProgress, signal }) => {
    const { dryRun, rollback, allowReplace, rename, repair, overwrite, spare } = flags;
    const auditLog = flags.auditLog && resolve(flags.auditLog);
    const options = {
      ...{ env, onProgress, signal, dryRun, rollback, spare },
      ...{ auditLog, operatorKey, allowReplace, rename, repair, overwrite, precondition },
    };
    const built = await provision(request, options, stored ? undefined : "file");
    if (!flags.destroy || built.status !== "ACTIVE" || built.error) return built;
    // A dry run has nothing to destroy, and a live tenant may well have its slug.
    return dryRun ? { ...built, status: "DESTROYED" as const } : tearDown(built, { env, onProgress });
  });
  reportRun(invocation, result, place);
}

/** The spec of the tenant that the flags name. A lab that is down has none. */
async function storedInputFor(invocation: Invocation, flags: UpFlags): Promise<TenantSpec | undefined> {
  const slug = (await import("../../spec/flags.js")).slugInFlags(flags);
  const env = mustEnterLab(invocation) ? (await runningLab(invocation.env))?.env : invocation.env;
  if (!slug || !env) return undefined;
  return (await import("../../tenants/shared/stored-spec.js")).readStoredInput(slug, { env });
}

/** It takes no signal: an interruption asks for a clean-up, and this is one. */
async function tearDown(run: TenantResult, options: Omit<CommonOptions, "signal">): Promise<TenantResult> {
  const { destroyTenant } = await import("../../tenants/destroy.js");
  try {
    const { status, stack, error, leftovers, audit, warnings } = await destroyTenant(run.slug, options);
    return { ...run, status, stack, error, leftovers, audit, warnings: [...new Set([...run.warnings, ...warnings])] };
  } catch (error) {
    const leftovers = run.servers
      .filter(({ cloud }) => cloud !== "existing")
      .map(({ cloud, providerId = "", label }) => ({ cloud, kind: "instance", id: providerId, label }));
    return { ...run, error: { message: `The tenant came up, but was not destroyed: ${messageOf(error)}` }, leftovers };
  }
}
