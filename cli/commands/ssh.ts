import type { Command } from "commander";
import { openTenantLog } from "../../audit/locate";
import { InputError } from "../../spec/errors";
import { mustEnterLab, rerunInLab } from "../in-lab";
import { runOpenSsh } from "../openssh";
import { type LabFlag, labOption, tenantArgument } from "../options";
import { readTenant } from "../read-tenant";
import type { Session } from "../session";

export function define(command: Command, session: Session): void {
  command
    .description("Log in to a tenant's server with the tenant's own key, or run a command there. Both are audited.")
    .usage("[options] <tenant> [server] [-- command...]")
    .addArgument(tenantArgument("<tenant>"))
    .argument("[server]", "the server's label (default: the app's server)")
    .argument("[command...]", "after --; its words are joined and handed to the remote shell, as ssh does")
    .addOption(labOption())
    .action(async (slug: string) => {
      const { env, trailing } = session;
      const [tenant, label, extra] = command.args.slice(0, command.args.length - trailing.length);
      if (tenant === undefined || extra !== undefined) {
        throw InputError.at("usage", "The command goes after --, as in `hiveforge ssh TENANT [SERVER] -- uptime`.");
      }
      if (mustEnterLab(session, command.opts<LabFlag>())) return rerunInLab(session);

      const { tenantLogin } = await import("../../automation/access.js");
      const login = await readTenant(session, slug, (options) => tenantLogin(slug, label, options));
      const { secrets, anchor } = login;
      const log = openTenantLog(slug, env, { secrets, anchor: async () => anchor, createKey: !anchor });
      await log.append({ kind: "operation", operation: "ssh", server: login.label, command: trailing.join(" ") });
      session.exitCode = await runOpenSsh(login, trailing, env);
    });
}
