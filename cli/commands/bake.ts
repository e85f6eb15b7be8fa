import { type Command, Option } from "commander";
import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { InputError } from "../../core/errors";
import { readSpecFile } from "../../spec/file";
import { parseSpec } from "../../spec/parse";
import { readingOptions } from "../call-library";
import { bringLabUp, mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import { EXIT, type Invocation } from "../invocation";
import { jsonOption } from "../options";
import { bakeLines, deletedLines, imageLines } from "../report/bake";

interface BakeFlags {
  list?: boolean;
  delete?: string;
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description(
      "Make a private image with a tenant's packages and container images in place, and nothing of the tenant.",
    )
    .argument("[file]", "a tenant in YAML or JSON, or a Pulumi stack file")
    .option("--list", "list the baked images, and what they cost")
    .addOption(new Option("--delete <image>", "delete a baked image; its servers go on running").conflicts("list"))
    .option("--lab", "use the local lab's clouds; a bake starts the lab if it is down")
    .addOption(jsonOption())
    .action(async (file: string | undefined, flags: BakeFlags) => {
      if ((file === undefined) === (!flags.list && flags.delete === undefined)) {
        throw InputError.at("usage", "Give one of a tenant's file, --list and --delete. See `hiveforge bake --help`.");
      }
      if (file !== undefined) return bake(invocation, file);
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { deleteImage, listImages } = await import("../../tenants/bake/index.js");
      if (flags.delete === undefined) {
        const images = await listImages(readingOptions(invocation));
        return invocation.report({ images }, imageLines(images));
      }
      const deleted = await deleteImage(flags.delete, readingOptions(invocation));
      invocation.report({ deleted }, deletedLines(deleted));
    });
}

async function bake(invocation: Invocation, file: string): Promise<void> {
  const { env } = invocation;
  const [input, folder] = [readSpecFile(file), dirname(resolve(file))];
  // Before the lab is started or the Pulumi SDK is loaded.
  parseSpec(input, { folder, env, keyOptional: true });
  if (mustEnterLab(invocation)) {
    if (!statSync(file).isFile()) {
      throw InputError.at(file, "is a pipe, which cannot be read again inside the lab. Save the spec to a file.");
    }
    return rerunInLab(invocation, { lab: await bringLabUp(invocation) });
  }

  const { bakeImages } = await import("../../tenants/bake/index.js");
  const afterwards = "The builder may be left and billed: `hiveforge sweep` finds it, and the next bake deletes it.";
  const result = await watchRun(invocation, afterwards, (watch) => bakeImages(input, { folder, env, ...watch }));
  const exitCode = result.leftovers.length > 0 ? EXIT.leftovers : result.error ? EXIT.failed : EXIT.done;
  invocation.reportEnd(result, bakeLines(result, invocation.lab), exitCode);
}
