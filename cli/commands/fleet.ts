import type { Command } from "commander";
import { dirname, join, resolve } from "node:path";
import { repeats } from "../../core/data";
import { InputError, type Problem, refuseAny } from "../../core/errors";
import { clashesInFiles } from "../../spec/domain-claims";
import { readSpecFile } from "../../spec/file";
import { parseSpec } from "../../spec/parse";
import { specFilesIn, withoutBases } from "../../spec/tenant-files";
import type { Invocation } from "../invocation";
import { jsonOption } from "../options";

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Check a folder's tenant files, and list each one's slug and file. It needs none of their secrets.")
    .argument("<folder>", "the folder of the tenants' files; base files in it are passed over")
    .addOption(jsonOption())
    .action((folder: string) => {
      const { env } = invocation;
      const names = specFilesIn(folder);
      if (!names) throw InputError.at(folder, "is not a folder. Name that of the tenants' files.");
      const problems: Problem[] = [];
      const files = withoutBases(
        names.map((name) => ({ path: join(folder, name) })),
        env,
      );
      const tenants = files.flatMap(({ path: file }) => {
        const options = { folder: dirname(resolve(file)), env, keyOptional: true, onUnreadSecret: () => undefined };
        try {
          const { slug, baseDomain, domains } = parseSpec(readSpecFile(file), options);
          return [{ slug, baseDomain, domains, file }];
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
          for (const { path, message } of error.problems) {
            problems.push({ path: path === file ? file : `${file}: ${path}`, message });
          }
          return [];
        }
      });
      for (const [{ slug, file }, first] of repeats(tenants, ({ slug }) => slug)) {
        const message = `"${slug}" is also the tenant of ${first.file}. Set another \`slug\` in one of the two.`;
        problems.push({ path: `${file}: slug`, message });
      }
      for (const tenant of tenants) {
        problems.push(
          ...clashesInFiles(tenant, tenants).map(({ path, message }) => ({ path: `${tenant.file}: ${path}`, message })),
        );
      }
      refuseAny(problems);
      invocation.report(
        tenants.map(({ slug, file }) => ({ slug, file })),
        tenants.map(({ slug, file }) => `${slug} ${file}`),
      );
    });
}
