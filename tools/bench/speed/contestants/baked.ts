import type { Defer } from "../clean-up";
import { type LabContext, runHiveforge, uninterrupted } from "../context";
import { newTenant, tenantInput } from "../tenant";

/** Bakes the image that all baked runs share, which is not timed, and returns its name. */
export async function bakeImage(context: LabContext, defer: Defer): Promise<string> {
  context.say("Baking an image");
  const { file } = newTenant(tenantInput(1), context.scratch, context.lab.env);
  // It is not interrupted, because its result names the image that the clean-up deletes.
  const { stdout } = await runHiveforge(uninterrupted(context), "bake", file, "--lab", "--json");
  const [{ image }] = (JSON.parse(stdout) as { images: [{ image: string }] }).images;
  defer(() => runHiveforge(uninterrupted(context), "bake", "--delete", image, "--lab"));
  return image;
}
