import { canBeInstallation, createInstallation, installationsAmong } from "../../engine/installation-id";
import { generatePassphrase, hasPassphrase, pulumiSettings } from "../../engine/settings";
import type { Session } from "../shared/session";

/** The ids with which this backend tags its cloud resources. If it has none yet and can store one, this makes one. */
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
