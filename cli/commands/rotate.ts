import { Argument, type Command } from "commander";
import { ROTATABLE } from "../../components/resource-names";
import { InputError } from "../../core/errors";
import type { RotatableSecret } from "../../tenants/rotate";
import { changeTenant } from "../call-library";
import { confirmBySlug } from "../confirm";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { suggest } from "../report/advice";
import { FINISH_WITH_UP, reportAmendment } from "../report/amendment";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description(
      "Replace a generated secret or the tenant's SSH key, on the servers too. A value that the spec gives is edited there.",
    )
    .addArgument(new Argument("<secret>", "which one").choices(ROTATABLE))
    .option("-y, --yes", "do not ask before changing the server secret, and so every team's flags")
    .action(async (slug: string, secret: RotatableSecret, flags: { yes?: boolean }) => {
      const mustAsk = secret === "server-secret" && !flags.yes;
      const stakes = `A new server secret changes the flags of every team of ${slug}.`;
      if (mustAsk && !invocation.stdin.isTTY) {
        throw InputError.at("--yes", `is needed, as there is no terminal to confirm on. ${stakes}`);
      }
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      if (mustAsk) await confirmBySlug(invocation, slug, stakes, "Nothing was changed.");

      const { rotateSecret } = await import("../../tenants/rotate.js");
      const result = await changeTenant(invocation, slug, FINISH_WITH_UP, (options) =>
        rotateSecret(slug, secret, options),
      );
      const shown = `\`${suggest(invocation, "credentials", slug)}\` prints it.`;
      const done = `${slug} has a new ${secret.replace("ssh", "SSH").replaceAll("-", " ")}.`;
      reportAmendment(invocation, result, secret.endsWith("password") ? `${done} ${shown}` : done);
    });
}
