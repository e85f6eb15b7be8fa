/* The program's part in a move: one run that builds the new servers beside the old ones. See tenants/move/. */
import * as pulumi from "@pulumi/pulumi";
import { createdServers } from "../clouds";
import { PHASES } from "../host/phases";
import { type ServerMove, withPlacements } from "../spec/move";
import type { CloudServerSpec } from "../spec/types";
import { type ChainRequest, declarePhases } from "./phases/commands";
import type { TenantContext } from "./tenant-context";

export interface MoveBuild {
  /** The tenant as the new servers see it. */
  context: TenantContext;
  servers: CloudServerSpec[];
}

/** `tls` needs the old server's certificates first, and the health check an app. */
const BUILD_PHASES = PHASES.slice(0, PHASES.indexOf("tls"));

export function moveBuildOf(context: TenantContext): MoveBuild | undefined {
  const moves = context.run?.moves as readonly ServerMove[] | undefined;
  if (!moves) return undefined;
  const spec = withPlacements(context.publicSpec, moves);
  return {
    servers: createdServers(spec).filter((server) => moves.some(({ label }) => label === server.label)),
    context: {
      ...context,
      // The images come from the old server.
      publicSpec: { ...spec, app: { ...spec.app, localImages: undefined } },
      secretSpec: context.secretSpec.apply((known) => ({ ...known, spec: withPlacements(known.spec, moves) })),
      defaulted: {},
      // An app that ran now would be a second writer.
      isSuspended: pulumi.output(true),
    },
  };
}

export function declareBuildPhases(move: MoveBuild, request: Pick<ChainRequest, "machine" | "cap" | "unlogged">): void {
  declarePhases(move.context, {
    ...request,
    phases: BUILD_PHASES,
    siblings: pulumi.output([]),
    records: pulumi.output([]),
    servicesAfter: [],
    onPlanned: () => undefined,
  });
}
