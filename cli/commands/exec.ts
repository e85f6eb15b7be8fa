import { ReadStream } from "node:tty";
import type { Command } from "commander";
import { InputError, unlessThrows } from "../../core/errors";
import type { Environment } from "../../core/home";
import { runSync } from "../../core/process";
import { withLabHint } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { untilSignalled } from "../interrupt";
import type { Invocation } from "../invocation";
import { labOption, tenantArgument } from "../options";

interface Flags {
  server?: string;
  user?: string;
  tty: boolean;
}

/** Node.js's raw mode still adds a carriage return to each line feed, which would garble a full-screen program. */
function handOver(terminal: ReadStream, env: Environment): void {
  terminal.setRawMode(true);
  unlessThrows(() => runSync(["stty", "-opost"], { env, stdio: ["inherit", "pipe", "pipe"] }));
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Run a command in the container of a service, and exit with its code. It is audited.")
    .usage("[options] <tenant> <service> -- <command...>")
    .addArgument(tenantArgument("<tenant>"))
    .argument("[service]", "a service of the app, or registry")
    .argument("[command...]", "after --; no shell reads its words")
    .option("--server <label>", "where several run the service (default: the first)")
    .option("-u, --user <user>", "the user in the container (default: the image's)")
    .option("-T, --no-tty", "give the command no terminal, even when run from one")
    .addOption(labOption())
    .action(async (slug: string, _service: string | undefined, _words: string[], { server, user, ...flags }: Flags) => {
      const { env, trailing, stdin, out, err } = invocation;
      const [, service, extra] = command.args.slice(0, command.args.length - trailing.length);
      if (service === undefined || extra !== undefined || trailing.length === 0) {
        throw InputError.at(
          "usage",
          "Name a service, and a command after --, as in `hiveforge exec TENANT app -- ls`.",
        );
      }
      if (mustEnterLab(invocation)) return rerunInLab(invocation);

      const { execInTenant } = await import("../../tenants/exec.js");
      const terminal = flags.tty && stdin instanceof ReadStream && out.stream.isTTY ? stdin : undefined;
      // Until the command reads its input, Ctrl-C is ours.
      terminal?.once("resume", () => handOver(terminal, env));
      const signalled = await untilSignalled(async (signal) => {
        const running = execInTenant(slug, service, trailing, {
          ...{ server, user, env, signal, stdin, stdout: out.stream, stderr: err.stream, tty: terminal !== undefined },
          onProgress: (event) => void (event.type === "warning" && err.warn(event.message)),
        });
        invocation.exitCode = (await withLabHint(invocation, slug, running)).exitCode;
      }).finally(() => terminal?.setRawMode(false));
      invocation.exitCode = signalled ?? invocation.exitCode;
    });
}
