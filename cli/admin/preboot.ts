import type { Command } from "commander";
import { join, resolve } from "node:path";
import { cacheOf } from "../../core/home";
import { loadOrganisation } from "../../enrollment/organisation/file";
import type { Invocation } from "../invocation";
import { collect, jsonOption } from "../options";
import { green } from "../output/text";

interface Flags {
  out: string;
  guard: string[];
  console: string;
  driver?: string[];
  claimBlankDisk?: boolean;
}

export function definePreboot(command: Command, invocation: Invocation): void {
  command
    .description("Build the organisation's preboot from Debian's packages, as an unsigned UKI. It needs no token.")
    .requiredOption("--out <file>", "where to write it")
    .requiredOption("--guard <node@host[:port]>", "a member's guard; once for each", collect)
    .option("--console <device>", "where it prints and asks, such as ttyS0,115200", "tty0")
    .option("--driver <module>", "a kernel module beyond the common ones; once for each", collect)
    .option("--claim-blank-disk", "let it partition a disk that begins and ends with zeros")
    .addOption(jsonOption())
    .action((flags: Flags) => build(invocation, flags));
}

async function build(invocation: Invocation, { out, guard: guards, driver: drivers, ...flags }: Flags): Promise<void> {
  const { env } = invocation;
  const { caCertificate, policy } = loadOrganisation(env);
  const { buildPreboot } = await import("../../enrollment/boot/preboot.js");
  const built = await buildPreboot({
    ...{ ...flags, out: resolve(out), guards, drivers, caCertificate },
    ...{ env, cache: join(cacheOf(env), "preboot"), say: (message: string) => invocation.err.line(message) },
  });
  const publish = "`hiveforge-admin publish --preboot NAME=FILE`";
  invocation.report(built, [
    [green("✓ "), `${built.path} is built. Its digest is ${built.digest}`],
    policy.signing === "build"
      ? `Sign it with a build certificate's key, then ${publish}.`
      : `Next: ${publish}, and in a window \`hiveforge enroll sign DIGEST\`.`,
  ]);
}
