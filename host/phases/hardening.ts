import { servesHttps } from "../../spec/roles";
import { baselineOf } from "../cloud-init/baseline";
import { fingerprintOf, overlayDigestOf } from "../cloud-init/fingerprint";
import { DOCKER_IPV6, forwardsIpv6 } from "../docker";
import { firewallRules } from "../firewall";
import type { ServerPlan } from "../plan";
import { file, type HostFile, type Phase, run, service, type Step } from "../steps";
import { MODULES_FILE, settingsSurvey, SSHD_FILE, SYSCTL_FILE } from "./survey";

const CRON_FOLDERS = ["d", "hourly", "daily", "weekly", "monthly", "yearly"].map((name) => `/etc/cron.${name}`);

/** Left out on a server that already exists, whose owner's programs may read these files or log in by host. */
const MODES = [
  ...["/etc/ssh/sshd_config", "/etc/crontab"].map((path) => `0600:${path}`),
  ...CRON_FOLDERS.map((path) => `0700:${path}`),
  "0755:/usr/lib/openssh/ssh-keysign",
];

/** cloud-init reads the user-data at every boot, and that of a server which was a spare has the spare's name. */
export const KEEP_HOSTNAME = file("/etc/cloud/cloud.cfg.d/99-forge-hostname.cfg", "0644", "preserve_hostname: true\n");

/** By path, the routine that fits a file of the baseline to the server. */
const FITTED: Record<string, string> = { [SYSCTL_FILE]: "wanted_sysctl", [MODULES_FILE]: "wanted_modules" };

/** By folder, the step that must act once a file of the baseline has changed. */
const NOTIFIES = { "/etc/fail2ban/": "fail2ban", "/etc/systemd/": "container-guard" };

/** sshd comes before the firewall and fail2ban, so that a move which is not confirmed leaves both as they were. */
export function hardeningPhase(plan: ServerPlan): Phase {
  const { spec, server } = plan;
  const { files, keys, defaults } = baselineOf(plan);
  const others = server.ssh ? "keep" : "remove";
  const sshdFiles = files.filter(({ path }) => path.includes("/ssh"));
  const sshdArguments = [`${spec.sshPort}`, server.ssh ? "keep" : "off", ...sshdFiles, ...(defaults[SSHD_FILE] ?? [])];
  const steps: Step[] = [
    ...(server.ssh && servesHttps(server.role) ? [run("direct login", "guard", "refuse_login_from_container")] : []),
    ...(server.ssh ? settingsSurvey(plan, "hardening") : []),
    run("spare this address", "fail2ban", "spare_client"),
    run("user ops", "users", "ensure_ops"),
    run("authorized keys", "users", "ensure_keys", others, ...keys),
    run("sshd", "sshd", "ensure_sshd", ...sshdArguments),
    run("firewall", "ufw", "ensure_firewall", others, `${spec.sshPort}`, ...firewallRules(server)),
    ...files.filter((entry) => !sshdFiles.includes(entry)).map((entry) => baselineFile(entry, defaults[entry.path])),
    service("fail2ban", "restart", ["fail2ban-client", "status", "sshd"]),
    service("unattended-upgrades", "restart"),
    run("sysctl", "sysctl", "ensure_sysctl", SYSCTL_FILE),
    ...(server.ssh ? [] : [run("file modes", "modes", "ensure_modes", ...MODES), KEEP_HOSTNAME]),
    ...(servesHttps(server.role) ? [run("container guard", "guard", "ensure_guard")] : []),
    ...(forwardsIpv6(server)
      ? [run("docker ipv6", "docker-ipv6", "ensure_docker_ipv6", JSON.stringify(DOCKER_IPV6))]
      : []),
    markerStep(plan),
  ];
  return { name: "hardening", steps, secrets: [] };
}

function baselineFile({ path, mode, content }: HostFile, defaults: string[] = []): Step {
  const routine = FITTED[path];
  if (routine) return run(`file ${path}`, "owner", "ensure_fitted_file", routine, { path, mode, content }, ...defaults);
  return file(path, mode, content, Object.entries(NOTIFIES).find(([folder]) => path.startsWith(folder))?.[1]);
}

function markerStep(plan: ServerPlan): Step {
  const fingerprint = fingerprintOf(plan);
  return plan.server.ssh
    ? run("marker", "marker", "write_marker", fingerprint)
    : run("marker", "marker", "renew_marker", fingerprint, overlayDigestOf(plan.server));
}
