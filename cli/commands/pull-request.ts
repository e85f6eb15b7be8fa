import type { Command } from "commander";
import { appendFileSync } from "node:fs";
import { posix, resolve } from "node:path";
import { sha256Hex } from "../../core/digest";
import type { Environment } from "../../core/home";
import type { FilePreview } from "../../tenants/preview/types";
import { STATUS_WORDS } from "../../tenants/preview/wording";
import { PullRequest } from "../github/pull-request";
import { watchRun } from "../interrupt";
import type { Invocation } from "../invocation";
import { previewExitCode } from "../report/preview";

/** GitHub drops a job's summary of more than 1 MiB. */
const SUMMARY_LIMIT = 1_000_000;

export function define(command: Command, invocation: Invocation): void {
  command
    .description("In GitHub Actions, preview the tenants that a pull request touches, and keep one comment up to date.")
    .argument("<folder>", "the folder of the tenants' files, from the repository's root")
    .requiredOption("--base <checkout>", "a checkout of the base branch")
    .option("--head <checkout>", "a checkout with the pull request merged", ".")
    .action((folder: string, { base, head }: { base: string; head: string }) =>
      comment(invocation, posix.join(folder, "."), resolve(base), resolve(head)),
    );
}

/** The engine and its plugins have no use for the workflow's own credentials. */
function withoutGitHub(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !/^(GITHUB|ACTIONS)_.*TOKEN/.test(name)));
}

/** A runner obeys commands in a step's output, so nothing of the pull request's but a checked slug is printed. */
function logLine({ slug, status }: FilePreview): string {
  return `${slug ?? "A file"}: ${STATUS_WORDS[status]}`;
}

async function comment(invocation: Invocation, folder: string, base: string, head: string): Promise<void> {
  const pull = PullRequest.from(invocation.env);
  if (!pull) return invocation.out.line("Skipped: a pull request from a fork or from Dependabot gets no secrets.");
  const { touchedTenants } = await import("../github/changes.js");
  const { previewFiles } = await import("../../tenants/preview/many-files.js");
  const { COMMENT_LIMIT, previewMarkdown } = await import("../../tenants/preview/markdown.js");

  const env = withoutGitHub(invocation.env);
  const { files, ...rest } = touchedTenants({ head, base, folder }, await pull.changedFiles(), env);
  const previews = await watchRun(invocation, "Nothing was changed.", (watch) =>
    previewFiles(files, { env, ...rest, ...watch }),
  );
  invocation.out.lines(previews.map(logLine));
  invocation.exitCode = previewExitCode(previews);
  const summary = invocation.env.GITHUB_STEP_SUMMARY;
  if (summary) appendFileSync(summary, previewMarkdown(previews, SUMMARY_LIMIT));

  if (await pull.isOutdated())
    return invocation.out.line("A later commit has been pushed, so the comment is left to its run.");
  // One comment for each folder, should a repository hold several fleets.
  const marker = `<!-- hiveforge preview ${sha256Hex(folder).slice(0, 12)} -->\n`;
  const footer = `\nAs of ${pull.commit}. The job's summary has room for more than a comment.\n`;
  const text = previewMarkdown(previews, COMMENT_LIMIT - marker.length - footer.length) + footer;
  await pull.keepComment(marker, text, previews.length > 0);
}
