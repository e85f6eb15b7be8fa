import type { Defer } from "../clean-up";
import type { LabContext } from "../context";
import type { Measurement, Sample } from "../figures";
import type { BenchTenant } from "../tenant";

/** A tenant that has just been built. */
export interface Built {
  sample: Sample;
  address: string;
  /** What is timed next on the same tenant, in this order. */
  followUps?: Partial<Record<Measurement, () => Promise<Sample>>>;
  /** The ways to release an edit of the app, which are timed last. */
  releases?: Partial<Record<Measurement, Release>>;
}

export type Release = (edited: BenchTenant) => Promise<Sample>;

/** Builds the tenant, timed from the request for its server to its last probe. */
export type Contestant = (context: LabContext, tenant: BenchTenant, defer: Defer) => Promise<Built>;
