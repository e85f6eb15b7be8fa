import { servesHttps } from "../../spec/roles";
import { baselineOf } from "../cloud-init/baseline";
import { forwardsIpv6 } from "../docker";
import type { ServerPlan } from "../plan";
import { type Argument, run, type Step } from "../steps";

export const SSHD_FILE = "/etc/ssh/sshd_config.d/00-forge.conf";
export const SYSCTL_FILE = "/etc/sysctl.d/99-forge.conf";
export const MODULES_FILE = "/etc/modprobe.d/forge.conf";

const SUBJECTS: Record<string, string> = { [SSHD_FILE]: "sshd", [SYSCTL_FILE]: "sysctl", [MODULES_FILE]: "modules" };

/** The steps that tell the owner of an existing server which settings hardening will change. They change nothing. */
export function settingsSurvey(plan: ServerPlan, phase: "ready" | "hardening"): Step[] {
  const { server } = plan;
  const { files, defaults } = baselineOf(plan);
  const survey = (subject: string, args: Argument[]): Step => {
    const [id, routine] = [`survey of ${subject}`, `survey_${subject}`];
    return phase === "ready"
      ? run(id, "survey-settings", routine, ...args)
      : run(id, "survey-settings", "if_hardened_before", routine, ...args);
  };
  return [
    ...files.flatMap((file) => {
      const subject = SUBJECTS[file.path];
      return subject ? survey(subject, [file, ...(defaults[file.path] ?? [])]) : [];
    }),
    ...(servesHttps(server.role) ? [survey("docker", forwardsIpv6(server) ? ["ipv6"] : [])] : []),
  ];
}
