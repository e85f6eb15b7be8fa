import { statSync } from "node:fs";
import type { Command } from "commander";
import { openTenantLog } from "../../audit/locate";
import { InputError, unlessThrows } from "../../core/errors";
import { resolvePath } from "../../core/text";
import { readTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { runOpenSsh } from "../openssh";
import { labOption, tenantArgument } from "../options";

async function printConfig(invocation: Invocation, slug: string, server?: string, key?: string): Promise<void> {
  const identityFile = key === undefined ? undefined : resolvePath(key, process.cwd(), invocation.env);
  if (identityFile !== undefined && !unlessThrows(() => statSync(identityFile).isFile())) {
    throw InputError.at("--ssh-key", `${identityFile} is not a file. Give your key's, such as ~/.ssh/id_ed25519.`);
  }
  const { tenantSshConfig } = await import("../../tenants/ssh-config.js");
  const { config } = await readTenant(invocation, slug, (options) =>
    tenantSshConfig(slug, { ...options, server, identityFile }),
  );
  invocation.out.write(config);
}

export function define(command: Command, invocation: Invocation): void {
  command
    .description("Log in to a tenant's server with the tenant's own key, or run a command there. Both are audited.")
    .usage("[options] <tenant> [server] [-- command...]")
    .addArgument(tenantArgument("<tenant>"))
    .argument("[server]", "the server's label (default: the app's server)")
    .argument("[command...]", "after --; its words are joined and handed to the remote shell, as ssh does")
    .option("--config", "print a block for ~/.ssh/config instead, for your own ssh and your own key")
    .option("--ssh-key <path>", "with --config, your key or its .pub file (default: the keys of authorizedKey)")
    .addOption(labOption())
    .action(async (slug: string) => {
      const { config, sshKey } = command.opts<{ config?: boolean; sshKey?: string }>();
      const { env, trailing } = invocation;
      const [tenant, label, extra] = command.args.slice(0, command.args.length - trailing.length);
      if (tenant === undefined || extra !== undefined) {
        throw InputError.at("usage", "The command goes after --, as in `hiveforge ssh TENANT [SERVER] -- uptime`.");
      }
      if (config && trailing.length > 0) throw InputError.at("--config", "runs no command. Leave out one of the two.");
      if (!config && sshKey !== undefined)
        throw InputError.at("--ssh-key", "is only for --config. Add that, or leave it out.");
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      if (config) return printConfig(invocation, slug, label, sshKey);

      const { tenantLogin } = await import("../../tenants/logins.js");
      const login = await readTenant(invocation, slug, (options) => tenantLogin(slug, label, options));
      const { secrets, anchor } = login;
      const log = openTenantLog(slug, env, { secrets, anchor: async () => anchor, createKey: !anchor });
      await log.append({ kind: "operation", operation: "ssh", server: login.label, command: trailing.join(" ") });
      invocation.exitCode = await runOpenSsh(login, trailing, env);
    });
}
