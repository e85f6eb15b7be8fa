import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PLUGINS } from "../../components/plugins";
import { ENGINE_VERSION } from "../../engine/install/programs";
import { labUnavailable } from "../../lab";
import { installPulumi } from "../../lab/plugins/install";

function howToInstall(part: string): string {
  const plugin = Object.values(PLUGINS).find(({ name }) => name === part);
  return plugin
    ? `pulumi plugin install resource ${plugin.name} ${plugin.version}`
    : `it comes with Pulumi ${ENGINE_VERSION} (https://www.pulumi.com/docs/install/); put that on the path`;
}

/** Ends the run before any test, unless the lab would use Pulumi's own parts throughout. */
export default async function requireOfficialParts(): Promise<void> {
  // A lab that is already up may have been started with stand-ins.
  delete process.env.HIVEFORGE_TEST_HOME;
  const folder = mkdtempSync(join(tmpdir(), "hf-official-"));
  const { standIns } = await installPulumi(folder, process.env, console.log).finally(() =>
    rmSync(folder, { recursive: true }),
  );
  const missing = [
    ...standIns.map((part) => `${part} is missing: ${howToInstall(part)}`),
    labUnavailable() ?? [],
  ].flat();
  if (missing.length === 0) return;
  console.error(["These tests need Pulumi's official parts, and cannot run here:", ...missing].join("\n  "));
  process.exit(1);
}
