import type { Command } from "commander";
import { InputError, unlessThrows } from "../../core/errors";
import { readMoment } from "../../spec/moment";
import { withLabHint } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { untilSignalled } from "../interrupt";
import type { Invocation } from "../invocation";
import { labOption, tenantArgument } from "../options";
import { cyan, dim, toJson } from "../output/text";
import { secondsIn } from "../seconds";

interface Flags {
  follow?: boolean;
  since?: Date;
  tail?: number;
  server?: string;
}

function parseSince(text: string): Date {
  const seconds = secondsIn(text);
  const moment = seconds > 0 ? Date.now() - seconds * 1000 : unlessThrows(() => readMoment(text.trim().toLowerCase()));
  if (moment !== undefined) return new Date(Math.max(0, typeof moment === "number" ? moment : Date.parse(moment)));
  const fix = "Write an age such as 90s, 10m, 1h30m or 2d, or a time such as 2030-06-30T18:00:00Z.";
  throw InputError.at("--since", `${JSON.stringify(text)} is not a time. ${fix}`);
}

function parseTail(text: string): number {
  if (text === "all") return Infinity;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw InputError.at("--tail", `${JSON.stringify(text)} is neither a number of lines nor "all".`);
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Print the logs of a tenant's containers and Caddy's, with its access log. Secrets are masked.")
    .addArgument(tenantArgument("<tenant>"))
    .argument("[service]", "a service of the app, registry or caddy (default: all)")
    .option("-f, --follow", "go on with new lines until Ctrl-C")
    .option("--since <time>", "start this long ago, such as 10m or 2d, or at a time in UTC", parseSince)
    .option("-n, --tail <lines>", "each service's last lines, or all (default: 100, or all with --since)", parseTail)
    .option("--server <label>", "only this server (default: all)")
    .addOption(labOption())
    .option("--json", "print each line as a JSON object on a line of its own")
    .action(async (slug: string, service: string | undefined, { follow, since, tail, server }: Flags) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { tenantLogs } = await import("../../tenants/logs.js");
      const { env, out, err } = invocation;
      const print = async (signal: AbortSignal): Promise<void> => {
        const lines = tenantLogs(slug, {
          ...{ service, server, follow, since, tail, env, signal },
          onProgress: (event) => void (event.type === "warning" && err.warn(event.message)),
        });
        for await (const line of lines) {
          const source = line.server === undefined ? line.service : `${line.server}/${line.service}`;
          if (invocation.json) out.write(`${toJson(line, 0)}\n`);
          else out.line([dim(line.time), " ", cyan(source), dim(" | "), line.text]);
          await out.flush();
          if (out.closed) return;
        }
      };
      const signalled = await untilSignalled((signal) => withLabHint(invocation, slug, print(signal)));
      // Ctrl-C is the ordinary end of following, but otherwise lines are missing.
      if (signalled !== undefined && !follow) invocation.exitCode = signalled;
    });
}
