import { join } from "node:path";
import { type Arena, runInLab } from "../arena";
import { onNewServer } from "../cloud";
import { writePeerInputs } from "../peers/inputs";
import { installPeers } from "../peers/install";
import type { Timed } from "../timed";
import type { Contestant } from "./contestant";

const PEERS = join(__dirname, "../peers");

export async function pyinfra(arena: Arena): Promise<Contestant> {
  const program = join(await installPeers(arena), "pyinfra");
  // Reads its program into the page cache.
  await runInLab(arena, [program, "--version"]);

  return (_, tenant, defer) => {
    writePeerInputs(tenant);
    // With -y it goes straight to work, and does not first gather every fact in order to show a plan.
    const argv = [program, "-y", join(PEERS, "inventory.py"), join(PEERS, "deploy.py")];
    return onNewServer(arena, tenant, defer, async ({ address, since }) => {
      const deploy = (from?: number): Promise<Timed> =>
        runInLab(arena, argv, { cwd: tenant.folder, env: { SERVER_ADDRESS: address }, since: from });
      return { address, sample: await deploy(since), followUps: { pyinfraAgain: () => deploy() } };
    });
  };
}
