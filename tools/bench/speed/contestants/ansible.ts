import { existsSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../../../core/process";
import { onNewServer } from "../cloud";
import { type LabContext, runInLab, uninterrupted } from "../context";
import type { Peer, Sample } from "../figures";
import { writePeerInputs } from "../peers/inputs";
import { installPeers } from "../peers/install";
import type { Timed } from "../timed";
import type { Contestant, Release } from "./contestant";

const PEERS = join(__dirname, "../peers");
/** A run on a server that is already up has nothing to wait for. */
const BOOTED = ["--skip-tags", "boot"];

async function mitogenSettings(programs: string): Promise<Record<string, string>> {
  const folder = await run([join(programs, "python"), "-c", "import ansible_mitogen as m; print(m.__path__[0])"]);
  return {
    ANSIBLE_STRATEGY: "mitogen_linear",
    ANSIBLE_STRATEGY_PLUGINS: join(folder.trim(), "plugins/strategy"),
    // Mitogen would otherwise refuse a new server's key, whatever `ssh_args` says.
    ANSIBLE_HOST_KEY_CHECKING: "false",
  };
}

/** Runs the playbook with Ansible's own strategy, or with Mitogen's. */
export async function ansible(context: LabContext, peer: Exclude<Peer, "pyinfra">): Promise<Contestant> {
  const programs = await installPeers(context);
  const command = [join(programs, "ansible-playbook"), join(PEERS, "playbook.yml")];
  const env = {
    ANSIBLE_CONFIG: join(PEERS, "ansible.cfg"),
    ANSIBLE_HOME: join(context.scratch, "ansible"),
    LC_ALL: "C.UTF-8",
    ...(peer === "mitogen" && (await mitogenSettings(programs))),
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
      const play = (limits: string[], from?: number): Promise<Timed> =>
        runInLab(context, [...command, ...options, ...limits, "-i", `${address},`], { ...inFolder, since: from });
      const again = async (): Promise<Sample> => {
        const second = await play(BOOTED);
        if (!/ changed=0 /.test(second.stdout))
          throw new Error(`Ansible's second run changed something:\n${second.stdout}`);
        return second;
      };
      const release =
        (limits: string[]): Release =>
        (edited) => {
          writePeerInputs(edited);
          return play(limits);
        };
      return {
        address,
        sample: await play([], since),
        followUps: { [`${peer}Again`]: again },
        releases: { [`${peer}Release`]: release(BOOTED), [`${peer}AppRelease`]: release(["--tags", "app"]) },
      };
    });
  };
}
