import { Argument, type Command, Option } from "commander";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { InputError, hasCode, messageOf } from "../../core/errors";
import { PHASES, type PhaseName } from "../../host/phases";
import type { SpecFlags } from "../../spec/flags";
import type { Invocation } from "../invocation";
import { jsonOption } from "../options";
import { RENDERERS, type Rendering } from "../renderings";
import { addSpecFlags } from "../spec-flags";
import { inspectSpec } from "../spec-input";

interface RenderFlags extends SpecFlags {
  server?: string;
  phase?: PhaseName;
  out?: string;
}

export function define(command: Command, invocation: Invocation): void {
  addSpecFlags(command)
    .description("Print what a tenant's server would be given. No secret is in it.")
    .argument("<file>", "a tenant in YAML or JSON, or a Pulumi stack file")
    .addArgument(new Argument("<what>", "what to print").choices(Object.keys(RENDERERS)))
    .option("--server <label>", "which server, if the tenant has several")
    .addOption(new Option("--phase <name>", "only this phase").choices(PHASES))
    .option("--out <path>", "write it to a new file")
    .addOption(jsonOption())
    .action((file: string, what: keyof typeof RENDERERS, flags: RenderFlags) => {
      if (flags.phase && what !== "phases") throw InputError.at("--phase", `goes with phases, not with ${what}.`);
      const rendering: Rendering = RENDERERS[what](inspectSpec(invocation, file, flags).spec, flags);
      for (const message of rendering.warnings ?? []) invocation.err.warn(message);
      const renderPath =
        rendering.renderPath ?? (flags.out === undefined ? undefined : save(flags.out, rendering.text));
      if (invocation.json) invocation.out.json({ ...rendering, renderPath });
      else if (renderPath) invocation.err.line(`Wrote ${renderPath}`);
      else invocation.out.document(rendering.text);
    });
}

/** Never over another file, which could be the spec itself. */
function save(path: string, text: string): string {
  try {
    writeFileSync(path, text, { flag: "wx" });
    return resolve(path);
  } catch (error) {
    const reason = hasCode(error, "EEXIST") ? "is there already" : `cannot be written (${messageOf(error)})`;
    throw InputError.at("--out", `${path} ${reason}. Name a new file.`);
  }
}
