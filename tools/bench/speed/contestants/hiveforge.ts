import { PHASES } from "../../../../host/phases";
import type { TenantResult } from "../../../../tenants/types";
import type { SparesResult } from "../../../../tenants/spares/types";
import type { Defer } from "../clean-up";
import { type LabContext, runHiveforge, uninterrupted } from "../context";
import type { Sample } from "../figures";
import { type Milestone, profileOf } from "../profile";
import type { BenchTenant } from "../tenant";
import type { Built, Contestant } from "./contestant";

const PHASE_ENDS = PHASES.map((phase): Milestone => [phase, new RegExp(`\\] \\S+: ${phase} ok`)]);

/** The lines of progress that the command prints where there is no terminal. */
export const MILESTONES = {
  build: [
    ["before the request", /\] create \w+ instance \S+ started/],
    ["instance", /\] create \w+ instance \S+ ok/],
    ...PHASE_ENDS,
  ],
  spare: [
    ["choosing the spare", /\] Taking the spare /],
    ["before the first phase", /\] \S+: ready started/],
    ...PHASE_ENDS,
  ],
  release: [["before the first phase", /\] \S+: services started/], ...PHASE_ENDS],
} satisfies Record<string, Milestone[]>;

async function up(context: LabContext, file: string, kind: keyof typeof MILESTONES): Promise<Built> {
  const run = await runHiveforge(context, "up", file, "--lab", "--json", ...(kind === "build" ? ["--no-spare"] : []));
  const { servers } = JSON.parse(run.stdout) as TenantResult;
  return {
    address: `${servers[0]?.address}`,
    sample: { ...run, profile: profileOf(run.lines, MILESTONES[kind], run.seconds) },
  };
}

function deferDestroy(context: LabContext, { spec }: BenchTenant, defer: Defer): void {
  defer(() =>
    runHiveforge(uninterrupted(context), "destroy", spec.slug, "--lab", "--yes").catch((error: Error) => {
      // An `up` that was stopped early enough has made nothing.
      if (!error.message.includes("There is no tenant")) throw error;
    }),
  );
}

/** The spare is built first, untimed, so that no idle server shares the machine with another contestant. */
export const fromSpare: Contestant = async (context, tenant, defer) => {
  const pool = tenant.spec.slug;
  defer(() => runHiveforge(uninterrupted(context), "spares", "drain", "--pool", pool, "--lab"));
  const { stdout } = await runHiveforge(context, "spares", "fill", tenant.file, "--count", "1", "--lab", "--json");
  const spare = (JSON.parse(stdout) as SparesResult).spares.find((each) => each.pool === pool);
  deferDestroy(context, tenant, defer);
  const built = await up(context, tenant.file, "spare");
  if (built.address !== spare?.servers[0]?.address)
    throw new Error("`up` did not take the spare that was built for it.");
  return built;
};

export const hiveforge: Contestant = async (context, tenant, defer) => {
  const { spec, file } = tenant;
  deferDestroy(context, tenant, defer);
  return {
    ...(await up(context, file, "build")),
    releases: { release: async (edited) => (await up(context, edited.file, "release")).sample },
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
