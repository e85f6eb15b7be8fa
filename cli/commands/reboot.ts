import type { Command } from "commander";
import type { RebootedServer } from "../../tenants/reboot";
import { changeTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { EXIT, type Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { type Line, bold } from "../output/text";
import { suggest } from "../report/advice";
import { probeLine } from "../report/check";
import { failureLines } from "../report/tenant";

const OUTCOMES = { ok: "restarted, and is healthy.", failed: "failed.", skipped: "was left alone." };

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("Restart a tenant's servers one at a time, and stop at the first that does not come back healthy.")
    .argument("[server]", "the label of the one server to restart (default: all)")
    .action(async (slug: string, server: string | undefined) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { rebootTenant } = await import("../../tenants/reboot.js");
      const advice = `See how it is with \`${suggest(invocation, "check", slug)}\`.`;
      const result = await changeTenant(invocation, slug, advice, (options) =>
        rebootTenant(slug, { server, ...options }),
      );
      invocation.report(result, result.servers.flatMap(serverLines));
      if (result.ok) return;
      invocation.err.lines([...failureLines(result.error), "", advice]);
      invocation.exitCode = EXIT.failed;
    });
}

function serverLines({ label, status, probes }: RebootedServer): Line[] {
  return [[bold(label), ` ${OUTCOMES[status]}`], ...probeLine(probes)];
}
