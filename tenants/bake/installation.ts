import { canBeInstallation, createInstallation, installationsAmong } from "../../engine/installation";
import { generatePassphrase, hasPassphrase, pulumiSettings } from "../../engine/settings";
import type { Session } from "../shared/session";

/** This backend's ids, of which one is made if it has none. Empty for a backend that cannot have one. */
export async function ensureInstallations({ env, backend, stacks, database }: Session): Promise<string[]> {
  const names = await stacks.names();
  const known = installationsAmong(names);
  if (known.length > 0 || !canBeInstallation(pulumiSettings(env))) return known;
  // The id is kept as a stack, and the first tenant is given a passphrase only by a backend that has none.
  if (!database && names.length === 0 && !hasPassphrase(env)) generatePassphrase(env);
  return [
    await createInstallation({ ...env, ...pulumiSettings(env) }, (args, options) => backend.launch(args, options)),
  ];
}
