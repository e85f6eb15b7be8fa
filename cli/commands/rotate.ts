import { Argument, type Command } from "commander";
import type { RotatableSecret } from "../../automation/operations/rotate";
import { ROTATABLE } from "../../components/names";
import { InputError } from "../../spec/errors";
import { confirmBySlug } from "../confirm";
import { aboutLab, mustEnterLab, rerunInLab } from "../in-lab";
import { watchRun } from "../interrupt";
import { type LabFlag, jsonOption, labOption, tenantArgument } from "../options";
import { withLabHint } from "../read-tenant";
import { suggest } from "../report/advice";
import { FINISH_WITH_UP, reportAmendment } from "../report/amendment";
import type { Session } from "../session";

export function define(command: Command, session: Session): void {
  command
    .description(
      "Replace a generated secret or the tenant's SSH key, on the servers too. A value that the spec gives is edited there.",
    )
    .addArgument(tenantArgument("<tenant>"))
    .addArgument(new Argument("<secret>", "which one").choices(ROTATABLE))
    .option("-y, --yes", "do not ask before changing the server secret, and so every team's flags")
    .addOption(labOption())
    .addOption(jsonOption())
    .action(async (slug: string, secret: RotatableSecret, flags: LabFlag & { yes?: boolean }) => {
      const mustAsk = secret === "server-secret" && !flags.yes;
      const stakes = `A new server secret changes the flags of every team of ${slug}.`;
      if (mustAsk && !session.stdin.isTTY) {
        throw InputError.at("--yes", `is needed, as there is no terminal to confirm on. ${stakes}`);
      }
      if (mustEnterLab(session, flags)) return rerunInLab(session);
      if (mustAsk) await confirmBySlug(session, slug, stakes, "Nothing was changed.");

      const { rotateSecret } = await import("../../automation/operations/rotate.js");
      const run = await watchRun(session, FINISH_WITH_UP, (watch) =>
        withLabHint(session, slug, rotateSecret(slug, secret, { env: session.env, ...watch })),
      );
      const shown = `\`${suggest({ lab: aboutLab(session, flags) }, "credentials", slug)}\` prints it.`;
      const done = `${slug} has a new ${secret.replace("ssh", "SSH").replaceAll("-", " ")}.`;
      reportAmendment(session, run, secret.endsWith("password") ? `${done} ${shown}` : done);
    });
}
