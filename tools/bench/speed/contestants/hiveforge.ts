import { PHASES } from "../../../../host/phases";
import type { TenantResult } from "../../../../tenants/types";
import { runHiveforge, uninterrupted } from "../context";
import type { Sample } from "../figures";
import { type Milestone, profileOf } from "../profile";
import type { Contestant } from "./contestant";

/** The lines of progress that the command prints where there is no terminal. */
export const MILESTONES: Milestone[] = [
  ["before the request", /\] create \w+ instance \S+ started/],
  ["instance", /\] create \w+ instance \S+ ok/],
  ...PHASES.map((phase): Milestone => [phase, new RegExp(`\\] \\S+: ${phase} ok`)]),
];

export const hiveforge: Contestant = async (context, { spec, file }, defer) => {
  defer(() =>
    runHiveforge(uninterrupted(context), "destroy", spec.slug, "--lab", "--yes").catch((error: Error) => {
      // An `up` that was stopped early enough has made nothing.
      if (!error.message.includes("There is no tenant")) throw error;
    }),
  );
  const run = await runHiveforge(context, "up", file, "--lab", "--json");
  const { servers } = JSON.parse(run.stdout) as TenantResult;
  return {
    address: `${servers[0]?.address}`,
    sample: { ...run, profile: profileOf(run.lines, MILESTONES, run.seconds) },
    followUps: {
      async unchanged(): Promise<Sample> {
        const again = await runHiveforge(context, "up", file, "--lab", "--json");
        const phases = (JSON.parse(again.stdout) as TenantResult).servers.flatMap((server) => server.phases);
        const changed = phases.find(({ name, status }) => status !== "unchanged" && name !== "healthcheck");
        if (changed) throw new Error(`An unchanged \`up\` ran the phase ${changed.name} again.`);
        return again;
      },
      check: () => runHiveforge(context, "check", spec.slug, "--lab"),
    },
  };
};
