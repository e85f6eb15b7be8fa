import { type Role, runs, servesHttps, SERVICE_PORTS } from "../../spec/roles";
import { firewallRules } from "../firewall";
import { PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { type Phase, run, sidePhase } from "../steps";
import { imagesOf } from "./images";
import { settingsSurvey } from "./survey";

const FIRST_BOOT_SECONDS = 15 * 60;

/**
 * No edit runs it again, since that would learn the host key anew.
 * @param images What a created server starts to pull. @default those of the spec
 */
export function readyPhase(plan: ServerPlan, images?: readonly string[]): Phase {
  const { spec, server } = plan;
  const identity = [run("host key", "ready", "report_host_key"), run("os", "ready", "require_supported_os")];
  const containerImages = images ?? imagesOf(spec, [server]).containerImages;
  const fetching = containerImages.length > 0 ? [run("images", "ready", "start_pulls", ...containerImages)] : [];
  const steps = server.ssh
    ? [
        ...identity,
        run("conflicts", "conflicts", "refuse_conflicts", `${spec.sshPort}`, ...needsOf(server.role)),
        ...settingsSurvey(plan, "ready"),
        run("survey", "survey", "survey_server", `${spec.sshPort}`, ...firewallRules(server)),
      ]
    : [run("cloud-init", "ready", "await_first_boot", `${FIRST_BOOT_SECONDS}`), ...identity, ...fetching];
  // The extra minute lets a first boot that never ends be reported with its evidence.
  return sidePhase("ready", FIRST_BOOT_SECONDS + 60, steps);
}

/** The files that the role's services write and the ports that they bind. */
function needsOf(role: Role): string[] {
  const { http, https, caddyAdmin, registry, app, vpn } = SERVICE_PORTS;
  const onLoopback = (port: number): string => `127.0.0.1:${port}/tcp`;
  return [
    ...(servesHttps(role) ? [PATHS.caddyfile, `${http}/tcp`, `${https}/tcp`, onLoopback(caddyAdmin)] : []),
    ...(runs(role, "registry") ? [onLoopback(registry)] : []),
    ...(runs(role, "app") ? [onLoopback(app)] : []),
    ...(runs(role, "vpn") ? [PATHS.wireguard, `${vpn}/udp`] : []),
  ];
}
