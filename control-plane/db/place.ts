import { join } from "node:path";
import { type Environment, homeOf } from "../../core/home";
import { schemaOf } from "../../database/settings";
import type { PlaneOptions } from "../settings";

/** Where a control plane has its tables. `folder` is the embedded database's. */
export function databasePlace(options: PlaneOptions, env: Environment): { schema: string; folder: string } {
  // The lab has a home and a schema of its own already.
  const isDry = options.target?.mode === "dry-run";
  return {
    schema: `${schemaOf(env)}${isDry ? "_dry" : ""}`,
    folder: options.folder ?? join(homeOf(env), isDry ? "dry-run" : "", "control-plane"),
  };
}
