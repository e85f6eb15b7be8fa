import type { Command } from "commander";
import { stringify } from "yaml";
import { checkUserData } from "../../host/cloud-init";
import { composeNotices } from "../../spec/compose/notices";
import type { SpecFlags } from "../../spec/flags";
import { maskSpec } from "../../spec/mask";
import type { Invocation } from "../invocation";
import { jsonOption } from "../options";
import { FILE_HELP, addSpecFlags } from "../spec-flags";
import { inspectSpec } from "../spec-input";

export function define(command: Command, invocation: Invocation): void {
  addSpecFlags(command)
    .description("Check a tenant's spec, and print it with its defaults filled in and its secrets masked.")
    .argument("[file]", FILE_HELP)
    .addOption(jsonOption())
    .action((file: string | undefined, flags: SpecFlags) => {
      const { spec: parsed, origins } = inspectSpec(invocation, file, flags);
      for (const warning of [...checkUserData(parsed, origins), ...composeNotices(parsed)])
        invocation.err.warn(warning);
      const spec = maskSpec(parsed);
      invocation.report(spec, [stringify(spec, { lineWidth: 0, aliasDuplicateObjects: false }).replace(/\n$/, "")]);
    });
}
