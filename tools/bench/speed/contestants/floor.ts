import { overlayDigestOf } from "../../../../host/cloud-init/fingerprint";
import { type ServerPlan, phasesOf, planPhase } from "../../../../host/phases";
import { LAUNCHER, renderInput } from "../../../../host/render";
import { onNewServer } from "../cloud";
import { runInLab } from "../context";
import { type Milestone, profileOf } from "../profile";
import type { Contestant } from "./contestant";

/** Until the guest has booted, sshd is not there or turns the login away. The script is read anew by each try. */
const UNTIL_SSH_LETS_IN = `
script=$(cat)
echo "floor: instance ok"
for try in $(seq 1200); do
  printf '%s\\n' "$script" | "$@" && exit
  code=$?
  [ "$code" = 255 ] || exit "$code"
  sleep 0.1
done
exit 255`;

/** hiveforge's own phases as one script. A plain guest has no first boot of ours for `ready` to wait for. */
function joinedPhases(plan: ServerPlan): string {
  const ready = [
    "cloud-init status --wait >/dev/null",
    `mkdir -p /etc/forge && echo ${overlayDigestOf(plan.server)} >/etc/forge/overlay`,
  ].join("\n");
  const scripts = phasesOf(plan.server).map((name) => {
    const script = name === "ready" ? ready : renderInput(planPhase(name, plan), { mode: "apply" });
    return `bash -s -- "$1" <<'END_OF_PHASE' || exit 1\n${script}\nEND_OF_PHASE\necho "floor: ${name} ok"\n`;
  });
  // The first line is sudo's password.
  return `\n${scripts.join("")}`;
}

export const floor: Contestant = (context, tenant, defer) => {
  const input = joinedPhases(tenant.plan);
  const options = ["BatchMode=yes", "IdentitiesOnly=yes", "StrictHostKeyChecking=accept-new", "ServerAliveInterval=15"];
  const ssh = ["ssh", "-F", "none", "-i", tenant.keyFile, "-o", "UserKnownHostsFile=known_hosts"];
  const milestones = ["instance", ...phasesOf(tenant.plan.server)].map((stage): Milestone => [
    stage,
    new RegExp(`^floor: ${stage} ok$`),
  ]);
  return onNewServer(context, tenant, defer, async ({ address, since }) => {
    const login = [...ssh, ...options.flatMap((option) => ["-o", option]), `ops@${address}`, LAUNCHER];
    const argv = ["sh", "-c", UNTIL_SSH_LETS_IN, "floor", ...login];
    const run = await runInLab(context, argv, { input, since, cwd: tenant.folder });
    if (run.lines.filter(({ text }) => text === "floor: ready ok").length > 1) {
      throw new Error("The floor lost its connection and began again.");
    }
    return { address, sample: { ...run, profile: profileOf(run.lines, milestones, run.seconds) } };
  });
};
