import { type Arena, runHiveforge, uninterrupted } from "../arena";
import type { Defer } from "../clean-up";
import { newTenant, tenantInput } from "../tenant";

/** Bakes the image that all baked runs share, which is not timed, and answers its name. */
export async function bakeImage(arena: Arena, defer: Defer): Promise<string> {
  arena.say("Baking an image");
  const { file } = newTenant(tenantInput(1), arena.scratch, arena.lab.env);
  // Only its result tells what there is to delete.
  const { stdout } = await runHiveforge(uninterrupted(arena), "bake", file, "--lab", "--json");
  const [{ image }] = (JSON.parse(stdout) as { images: [{ image: string }] }).images;
  defer(() => runHiveforge(uninterrupted(arena), "bake", "--delete", image, "--lab"));
  return image;
}
