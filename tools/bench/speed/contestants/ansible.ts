import { existsSync } from "node:fs";
import { join } from "node:path";
import { onNewServer } from "../cloud";
import { type LabContext, runInLab, uninterrupted } from "../context";
import type { Sample } from "../figures";
import { writePeerInputs } from "../peers/inputs";
import { installPeers } from "../peers/install";
import type { Timed } from "../timed";
import type { Contestant } from "./contestant";

const PEERS = join(__dirname, "../peers");

export async function ansible(context: LabContext): Promise<Contestant> {
  const command = [join(await installPeers(context), "ansible-playbook"), join(PEERS, "playbook.yml")];
  const env = {
    ANSIBLE_CONFIG: join(PEERS, "ansible.cfg"),
    ANSIBLE_HOME: join(context.scratch, "ansible"),
    LC_ALL: "C.UTF-8",
  };
  // Reads its program and the modules into the page cache.
  await runInLab(context, [...command, "--syntax-check", "-i", "nothing,"], { env });

  return (_, tenant, defer) => {
    const options = ["--private-key", tenant.keyFile, "--extra-vars", `@${writePeerInputs(tenant)}`];
    const inFolder = { env, cwd: tenant.folder };
    return onNewServer(context, tenant, defer, async ({ address, since }) => {
      defer(async () => {
        const hangUp = ["ssh", "-F", "none", "-S", "master", "-O", "exit", address];
        if (existsSync(join(tenant.folder, "master"))) await runInLab(uninterrupted(context), hangUp, inFolder);
      });
      const play = (from?: number): Promise<Timed> =>
        runInLab(context, [...command, ...options, "-i", `${address},`], { ...inFolder, since: from });
      const ansibleAgain = async (): Promise<Sample> => {
        const run = await play();
        if (!/ changed=0 /.test(run.stdout)) throw new Error(`Ansible's second run changed something:\n${run.stdout}`);
        return run;
      };
      return { address, sample: await play(since), followUps: { ansibleAgain } };
    });
  };
}
