import type { Command } from "commander";
import { InputError } from "../../core/errors";
import { SECRET_CHOICES } from "../../tenants/rotation/names";
import { peerInstruction } from "../../tenants/rotation/result";
import { changeTenant } from "../call-library";
import { confirmBySlug } from "../confirm";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { yellow } from "../output/text";
import { suggest } from "../report/advice";
import { FINISH_WITH_UP, reportAmendment } from "../report/amendment";

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description(
      "Replace generated secrets, the SSH key or the VPN's key, on the servers too. A value that the spec gives is edited there.",
    )
    .argument("<secret...>", `one or more of: ${SECRET_CHOICES.join(", ")}`)
    .option("-y, --yes", "do not ask before changing the server secret, and so every team's flags")
    .action(async (slug: string, names: string[], flags: { yes?: boolean }) => {
      const { readSecrets } = await import("../../tenants/rotation/plan.js");
      const secrets = readSecrets(names, "secret");
      const mustAsk = secrets.includes("server-secret") && !flags.yes;
      const stakes = `A new server secret changes the flags of every team of ${slug}.`;
      if (mustAsk && !invocation.stdin.isTTY) {
        throw InputError.at("--yes", `is needed, as there is no terminal to confirm on. ${stakes}`);
      }
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      if (mustAsk) await confirmBySlug(invocation, slug, stakes, "Nothing was changed.");

      const { rotateSecret } = await import("../../tenants/rotate.js");
      const result = await changeTenant(invocation, slug, FINISH_WITH_UP, (options) =>
        rotateSecret(slug, secrets, options),
      );
      const { rotated, kept, vpn } = result;
      const words = rotated.map((secret) =>
        secret.replace(/ssh|vpn/, (name) => name.toUpperCase()).replaceAll("-", " "),
      );
      const done = `${slug} has a new ${new Intl.ListFormat("en-GB").format(words)}.`;
      const passwords = rotated.filter((secret) => secret.endsWith("password")).length;
      const shown = `\`${suggest(invocation, "credentials", slug)}\` prints ${rotated.length > 1 ? "the logins" : "it"}.`;
      reportAmendment(invocation, result, passwords > 0 ? `${done} ${shown}` : done);
      const notes = [
        ...(rotated.length === 0 ? ["That run was to finish an earlier rotation. After it, run this again."] : []),
        ...kept.map(({ secret, reason }) => `Not replaced: ${secret}. ${reason}`),
        ...vpn.map(peerInstruction),
      ];
      invocation.err.lines(notes.map((note) => [yellow("! "), note]));
    });
}
