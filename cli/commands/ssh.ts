import type { Command } from "commander";
import { openTenantLog } from "../../audit/locate";
import { InputError } from "../../core/errors";
import { readTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { runOpenSsh } from "../openssh";
import { labOption, tenantArgument } from "../options";

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Log in to a tenant's server with the tenant's own key, or run a command there. Both are audited.")
    .usage("[options] <tenant> [server] [-- command...]")
    .addArgument(tenantArgument("<tenant>"))
    .argument("[server]", "the server's label (default: the app's server)")
    .argument("[command...]", "after --; its words are joined and handed to the remote shell, as ssh does")
    .addOption(labOption())
    .action(async (slug: string) => {
      const { env, trailing } = invocation;
      const [tenant, label, extra] = command.args.slice(0, command.args.length - trailing.length);
      if (tenant === undefined || extra !== undefined) {
        throw InputError.at("usage", "The command goes after --, as in `hiveforge ssh TENANT [SERVER] -- uptime`.");
      }
      if (mustEnterLab(invocation)) return rerunInLab(invocation);

      const { tenantLogin } = await import("../../tenants/logins.js");
      const login = await readTenant(invocation, slug, (options) => tenantLogin(slug, label, options));
      const { secrets, anchor } = login;
      const log = openTenantLog(slug, env, { secrets, anchor: async () => anchor, createKey: !anchor });
      await log.append({ kind: "operation", operation: "ssh", server: login.label, command: trailing.join(" ") });
      invocation.exitCode = await runOpenSsh(login, trailing, env);
    });
}
