import { delimiter, dirname } from "node:path";
import { untilAborted } from "../../core/abort";
import { engineEnvironment } from "../../engine/environment";
import { engineForRuns } from "../../engine/install/find";
import { canBeInstallation, createInstallation, installationsAmong } from "../../engine/installation";
import { generatePassphrase, hasPassphrase, pulumiSettings } from "../../engine/settings";
import type { Session } from "../shared/session";

/** This backend's ids, of which one is made if it has none. Empty for a backend that cannot have one. */
export async function ensureInstallations({ env, backend, database, signal, note }: Session): Promise<string[]> {
  const stacks = await backend.stackNames();
  const known = installationsAmong(stacks);
  if (known.length > 0 || !canBeInstallation(pulumiSettings(env))) return known;
  // The id is kept as a stack, and the first tenant is given a passphrase only by a backend that has none.
  if (!database && stacks.length === 0 && !hasPassphrase(env)) generatePassphrase(env);
  const engine = await untilAborted(engineForRuns(env, note), signal);
  return [
    await createInstallation({ ...engineEnvironment(env), PATH: [dirname(engine.path), env.PATH].join(delimiter) }),
  ];
}
