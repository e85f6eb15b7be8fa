import { rotateSecret } from "../../tenants/rotate";
import type { RotatableSecret } from "../../tenants/rotation/names";
import { planRotation } from "../../tenants/rotation/plan";
import { type Rotation, failureOfRotation } from "../../tenants/rotation/result";
import type { OperationContext } from "../operations/types";

export type Rotated = Rotation & { warnings: string[] };

async function rotate({ secrets }: { secrets: RotatableSecret[] }, context: OperationContext): Promise<Rotated> {
  if (context.isDryRun) return { ...planRotation(context.spec, secrets), vpn: [], warnings: [] };
  const result = await rotateSecret(context.slug, secrets, context.common);
  if (result.error) throw new Error(failureOfRotation(result, result.error.message));
  const { rotated, kept, vpn, warnings } = result;
  return { rotated, kept, vpn, warnings };
}

export const ROTATION_PERFORMERS = { rotate };
