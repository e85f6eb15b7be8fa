import type { Command } from "commander";
import type { Credentials } from "../../tenants/types";
import { readTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { type Line, bold, cyan, table } from "../output/text";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description(
      "Print the logins of the app's admin and of the registry, passwords included. The audit log records it.",
    )
    .action(async (slug: string) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { tenantCredentials } = await import("../../tenants/logins.js");
      const credentials = await readTenant(invocation, slug, (options) =>
        tenantCredentials(slug, {
          ...options,
          onProgress: (event) =>
            event.type === "warning" ? invocation.err.warn(event.message) : options.onProgress?.(event),
        }),
      );
      const lines = describe(credentials);
      if (lines.length === 0) lines.push(`${slug} runs neither the default app nor a registry.`);
      invocation.report(credentials, lines);
    });
}

function describe({ app, registry }: Credentials): Line[] {
  const login = (title: string, address: string, { user, password }: { user: string; password: string }): Line[] => [
    bold(title),
    ...table(Object.entries({ Address: cyan(address), User: user, Password: password })),
  ];
  return [
    ...(app ? login("App admin", app.url, app) : []),
    ...(app && registry ? [""] : []),
    ...(registry ? login("Registry", registry.host, registry) : []),
  ];
}
