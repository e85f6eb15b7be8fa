import { type Command, Option } from "commander";
import { join } from "node:path";
import type { TokenOptions, TokenView } from "../../control-plane/tokens";
import { FIRST_TOKEN } from "../../control-plane/tokens/store";
import { labDatabase } from "../../lab/environment";
import { pathsOf } from "../../lab/paths";
import type { Invocation } from "../invocation";
import { subcommand } from "../options";
import { type Span, bold, dim, listing } from "../output/text";

interface Flags {
  dryRun?: boolean;
  access?: TokenView["access"];
}

/** The place that `serve` has with the same flags. It does not start the lab. */
function placeOf({ env, lab }: Invocation, { dryRun }: Flags): TokenOptions {
  if (dryRun) return { env, target: { mode: "dry-run" } };
  if (!lab) return { env };
  return { env: { ...env, ...labDatabase(env) }, folder: join(pathsOf(env).run, "control-plane") };
}

function rowOf({ name, access, createdAt, createdBy, lastUsedAt, revokedAt, fromEnvironment }: TokenView): Span[] {
  const time = (at: string | null): string => at?.slice(0, 16).replace("T", " ") ?? "";
  const by = fromEnvironment ? "HIVEFORGE_API_TOKEN" : (createdBy ?? "");
  return [bold(name), revokedAt ? dim("revoked") : access, time(createdAt), by, time(lastUsedAt)];
}

export function define(command: Command, invocation: Invocation): void {
  const about = (name: string, description: string): Command =>
    subcommand(command, name, description)
      .addOption(new Option("--dry-run", "the tokens of `serve --dry-run`").conflicts("lab"))
      .option("--lab", "the tokens of `serve --lab`");

  command.description("Work with a control plane's tokens. It needs the service's settings, and no token.");
  about("create", "Make a token, and print it once.")
    .argument("<name>", "whose it is; the audit log names it as the actor")
    .addOption(new Option("--access <level>", "what it may do").choices(["read", "full"]).default("read"))
    .action(async (name: string, flags: Flags) => {
      const { createToken } = await import("../../control-plane/tokens/index.js");
      const made = await createToken({ name, access: flags.access }, placeOf(invocation, flags));
      const what = made.access === "full" ? "has full access" : "is read-only (--access full makes one that is not)";
      invocation.err.line(`The token ${made.name} ${what}. It is not shown again.`);
      invocation.report(made, [made.token]);
    });
  about("list", "List the tokens, with when each was last used.").action(async (flags: Flags) => {
    const { listTokens } = await import("../../control-plane/tokens/index.js");
    const tokens = await listTokens(placeOf(invocation, flags));
    const heading = ["NAME", "ACCESS", "MADE (UTC)", "BY", "LAST USED (UTC)"];
    invocation.report(tokens, listing(heading, tokens.map(rowOf), "There are no stored tokens."));
  });
  about("revoke", "Revoke a token at once, and end its open requests.")
    .argument("<name>", "a name from `hiveforge token list`")
    .action(async (name: string, flags: Flags) => {
      const { revokeToken } = await import("../../control-plane/tokens/index.js");
      invocation.report(await revokeToken(name, placeOf(invocation, flags)), [`The token ${name} is revoked.`]);
      if (name === FIRST_TOKEN) invocation.err.warn("A service that has HIVEFORGE_API_TOKEN set still accepts that.");
    });
}
