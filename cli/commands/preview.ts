import { type Command, Option } from "commander";
import { InputError } from "../../core/errors";
import { bringLabUp, mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import type { Invocation } from "../invocation";
import { collect, jsonOption } from "../options";
import { previewExitCode, previewLines } from "../report/preview";

interface PreviewFlags {
  markdown?: boolean;
  removed?: string[];
  allowReplace?: string[];
  rename?: boolean;
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Show what `up` would change, what that costs and what data it destroys. It changes nothing itself.")
    .argument("[files...]", "tenants in YAML or JSON")
    .option("--removed <file>", "a tenant's file that is being deleted; may be repeated", collect)
    .option("--allow-replace <label>", "as for up; may be repeated", collect)
    .option("--rename", "as for up")
    .option("--lab", "preview against the local lab, starting that if it is down")
    .addOption(new Option("--markdown", "print a comment for a pull request").conflicts("json"))
    .addOption(jsonOption())
    .action(async (files: string[], flags: PreviewFlags) => {
      const { removed = [], allowReplace, rename } = flags;
      if (files.length + removed.length === 0)
        throw InputError.at("usage", "Name a tenant's file. See `hiveforge preview --help`.");
      if (mustEnterLab(invocation)) return rerunInLab(invocation, { lab: await bringLabUp(invocation) });

      const { previewFiles } = await import("../../tenants/preview/many-files.js");
      const { previewMarkdown } = await import("../../tenants/preview/markdown.js");
      const [current, former] = [files.map((path) => ({ path })), removed.map((path) => ({ path }))];
      const result = await watchRun(invocation, "Nothing was changed.", (watch) =>
        previewFiles(current, { env: invocation.env, former, allowReplace, rename, ...watch }),
      );
      if (flags.markdown) invocation.out.document(previewMarkdown(result));
      else invocation.report(result, previewLines(result));
      invocation.exitCode = previewExitCode(result);
    });
}
