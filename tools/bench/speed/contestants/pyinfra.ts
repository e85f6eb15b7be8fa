import { join } from "node:path";
import { onNewServer } from "../cloud";
import { type LabContext, runInLab } from "../context";
import { writePeerInputs } from "../peers/inputs";
import { installPeers } from "../peers/install";
import type { Timed } from "../timed";
import type { Contestant } from "./contestant";

const PEERS = join(__dirname, "../peers");

export async function pyinfra(context: LabContext): Promise<Contestant> {
  const program = join(await installPeers(context), "pyinfra");
  // Reads its program into the page cache.
  await runInLab(context, [program, "--version"]);

  return (_, tenant, defer) => {
    writePeerInputs(tenant);
    // With -y it goes straight to work, and does not first gather every fact in order to show a plan.
    const argv = [program, "-y", join(PEERS, "inventory.py"), join(PEERS, "deploy.py")];
    return onNewServer(context, tenant, defer, async ({ address, since }) => {
      const deploy = (from?: number): Promise<Timed> =>
        runInLab(context, argv, { cwd: tenant.folder, env: { SERVER_ADDRESS: address }, since: from });
      return { address, sample: await deploy(since), followUps: { pyinfraAgain: () => deploy() } };
    });
  };
}
