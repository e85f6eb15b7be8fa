import { cloudsOf } from "../../clouds";
import { type TenantInput, parseSpec } from "../../spec/parse";
import { withSession } from "../shared/session";
import { openBakeLog } from "./audit-log";
import { type JobResult, failureOf, runJob } from "./bake-image";
import { clearForgotten } from "./clean-up";
import { ensureInstallations } from "./installation-id";
import { priced } from "./list-and-delete";
import { planJobs } from "./plan";
import type { BakeOptions, BakeResult } from "./types";

export { deleteImage, listImages } from "./list-and-delete";

const NO_INSTALLATION =
  "This backend cannot have an installation's id. If this bake is killed, delete its builder in the cloud's console.";

/**
 * Makes private images that hold the packages and container images of a spec's servers, and nothing of its tenant.
 * A bake that fails resolves, with its error.
 * @throws InputError if the spec or a token is refused. Nothing has been created then.
 */
export async function bakeImages(input: TenantInput | unknown, options: BakeOptions = {}): Promise<BakeResult> {
  const spec = parseSpec(input, { folder: options.folder, env: options.env ?? process.env, keyOptional: true });
  return withSession({ ...options, slug: spec.slug }, async (session) => {
    const jobs = await planJobs(spec, session.env, session.signal);
    const log = await openBakeLog(session);
    const installations = await ensureInstallations(session);
    if (installations.length === 0) session.warn(NO_INSTALLATION);
    const result: BakeResult = { images: [], error: null, leftovers: [], warnings: session.warnings };
    for (const cloud of cloudsOf(spec))
      result.leftovers.push(...(await clearForgotten(session, log, cloud, installations)));

    for (const job of jobs) {
      for (const image of job.recipe.leftOut) {
        session.warn(
          `${image} is not baked in, since only the tenant can name or pull it. Each server pulls it itself.`,
        );
      }
      // Whatever goes wrong now, the caller has to learn of the images that are already being billed.
      const { image, error, leftovers } = await runJob(session, log, job, installations[0]).catch(
        (thrown: unknown): JobResult => ({ error: failureOf(thrown, session), leftovers: [] }),
      );
      result.leftovers.push(...leftovers);
      const made = await priced(session, job.cloud, image ? [image] : []);
      result.images.push(...made.map((each) => ({ ...each, region: job.region, servers: job.servers })));
      if (error) return { ...result, error };
    }
    return result;
  });
}
