import type { Command } from "commander";
import type { Release } from "../../tenants/releases";
import { readTenant } from "../call-library";
import { mustEnterLab, rerunInLab } from "../in-lab";
import type { Invocation } from "../invocation";
import { aboutTenant } from "../options";
import { type Span, bold, dim, green, listing } from "../output/text";

const STATES: Record<Release["state"], Span> = { current: green("current"), kept: "kept", gone: dim("gone") };

export function define(command: Command, invocation: Invocation): void {
  aboutTenant(command)
    .description("List the last releases of a tenant's app that were healthy, newest first.")
    .action(async (slug: string) => {
      if (mustEnterLab(invocation)) return rerunInLab(invocation);
      const { listReleases } = await import("../../tenants/releases.js");
      const releases = await readTenant(invocation, slug, (options) => listReleases(slug, options));
      const heading = ["RELEASE", "STATE", "TIME (UTC)", "BY", "IMAGES"];
      invocation.report(releases, listing(heading, releases.flatMap(rowsOf), ""));
    });
}

function rowsOf({ number, state, at = "", actor = "", images }: Release): Span[][] {
  const [first = "", ...others] = Object.entries(images).map(([service, image]) => `${service}: ${image}`);
  const time = at.slice(0, 19).replace("T", " ");
  return [[bold(`${number}`), STATES[state], time, actor, first], ...others.map((image) => ["", "", "", "", image])];
}
