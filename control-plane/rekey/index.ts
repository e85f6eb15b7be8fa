import { randomUUID } from "node:crypto";
import { rekeyBackend } from "../../tenants/rekey";
import type { RekeyRequest, RekeyResult } from "../../tenants/rekey/types";
import { progressOf } from "../../tenants/shared/session";
import type { CommonOptions } from "../../tenants/types";
import { controlPlanesOf } from "./control-planes";

export type { RekeyResult };

export interface RekeyOptions extends CommonOptions, RekeyRequest {
  /** The folder of a control plane's embedded database, if that is not in its usual place. */
  controlPlaneFolder?: string;
}

/**
 * Changes the passphrase of the stacks, and of all else that it protects. Runs in hand are waited for, and new ones are
 * refused as busy until the stacks are converted. If it is interrupted, the same call finishes it.
 * @throws InputError or BusyError before it has changed anything.
 */
export async function rekey(options: RekeyOptions = {}): Promise<RekeyResult> {
  const { env = process.env, signal } = options;
  const id = randomUUID();
  const { note, warn, warnings } = progressOf(options, id);
  const controlPlanes = controlPlanesOf({ env, signal, warn }, options.controlPlaneFolder);
  return { ...(await rekeyBackend(options, { id, env, signal, note, warn, controlPlanes })), warnings };
}
