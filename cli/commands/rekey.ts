import type { Command } from "commander";
import { join } from "node:path";
import { readText, resolvePath } from "../../core/text";
import { labEnvironment } from "../../lab/environment";
import { pathsOf } from "../../lab/paths";
import { insideLab } from "../../lab/running";
import type { RekeyResult } from "../../tenants/rekey/types";
import { mustEnterLab } from "../in-lab";
import { watchRun } from "../interrupt";
import type { Invocation } from "../invocation";
import { collect, jsonOption } from "../options";
import type { Line } from "../output/text";
import { suggest } from "../report/advice";

interface Flags {
  newPassphraseFile?: string;
  finish?: boolean;
  config?: string[];
}

const AFTERWARDS = "Run the same `hiveforge rekey` again to finish.";

function reportOf(invocation: Invocation, result: RekeyResult): Line[] {
  const { changedAt, stacks, copies, passphraseFile, configFiles } = result;
  return [
    `The passphrase was changed at ${changedAt}. Stacks converted: ${stacks}. Earlier copies converted: ${copies}.`,
    ...(passphraseFile ? [`The new one is in ${passphraseFile}. Back it up, and give it to every other machine.`] : []),
    ...configFiles.map((file) => `${file} is converted too. Commit it.`),
    "Whoever has the old one and an old copy of the stacks still has the tenants' secrets. Replace those next:",
    `  ${suggest(invocation, "rollout", "--all --rotate all")}`,
  ];
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description(
      "Change the passphrase of the stacks, their history, the rollouts and the control plane. " +
        "If it is interrupted, run it again.",
    )
    .option("--new-passphrase-file <file>", "holds the new passphrase, or /dev/stdin; otherwise one is generated")
    .option("--config <path>", "also convert this Pulumi.STACK.yaml, or this folder's; may be repeated", collect)
    .option("--finish", "make no new passphrase; convert what is still under a former one")
    .option("--lab", "the passphrase of the local lab")
    .addOption(jsonOption())
    .action(async ({ newPassphraseFile: file, finish, config = [] }: Flags) => {
      // It stays outside the lab, as `serve --lab` does, whose port it may have to reach.
      const env = mustEnterLab(invocation)
        ? labEnvironment(invocation.env, pathsOf(invocation.env), {})
        : invocation.env;
      const project = process.cwd();
      const request = {
        passphrase: file === undefined ? undefined : readText(resolvePath(file, project, env)),
        config: config.map((path) => resolvePath(path, project, env)),
        controlPlaneFolder: insideLab(env) ? join(pathsOf(env).run, "control-plane") : undefined,
      };
      const { rekey } = await import("../../control-plane/rekey/index.js");
      const result = await watchRun(invocation, AFTERWARDS, (watch) =>
        rekey({ ...request, finish, project, env, ...watch }),
      );
      invocation.report(result, reportOf(invocation, result));
    });
}
