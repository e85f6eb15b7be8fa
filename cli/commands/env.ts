import type { Command } from "commander";
import { quote } from "../../host/quote";
import { shellSettings } from "../../tenants/shell-settings";
import type { Invocation } from "../invocation";
import { jsonOption } from "../options";

export function define(command: Command, invocation: Invocation): void {
  command
    .description('Print the settings that point plain pulumi at the same stacks. Use: eval "$(hiveforge env)"')
    .addOption(jsonOption())
    .action(async () => {
      const settings = await shellSettings(invocation.env);
      const exports = Object.entries(settings).map(([name, value]) => `export ${name}=${quote(value)}\n`);
      if (invocation.json) invocation.out.json(settings);
      else invocation.out.document(exports.join(""));
    });
}
