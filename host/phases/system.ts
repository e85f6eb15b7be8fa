import { baselineOf } from "../cloud-init/baseline";
import type { ServerPlan } from "../plan";
import { packages, type Phase, run } from "../steps";

export function systemPhase({ server }: ServerPlan): Phase {
  const upgrade = [
    run("apt-get dist-upgrade", "apt", "upgrade_system"),
    run("apt-get autoremove", "apt", "remove_unused"),
  ];
  const steps = [
    run("apt-get update", "apt", "update_lists"),
    run("mend dpkg", "apt", "mend_dpkg"),
    ...((server.ssh?.upgrade ?? true) ? upgrade : []),
    run("reboot due", "apt", "report_reboot"),
  ];
  // A rerun installs every upgrade that is due, which restarts Docker, Caddy and sshd. The phase keeps no setting on the
  // server that a fix would have to reach, and `packages` mends dpkg too.
  return { name: "system", steps, secrets: [], ignoresCodeChanges: true };
}

export function packagesPhase(plan: ServerPlan): Phase {
  return { name: "packages", steps: [packages(baselineOf(plan).packages)], secrets: [] };
}
