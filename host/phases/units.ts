import { type Role, runs, servesHttps } from "../../spec/roles";
import type { ServerSpec } from "../../spec/types";
import { MANAGED, PATHS } from "../paths";
import { file, run, type Step } from "../steps";
import { VPN_UNIT } from "./vpn";

/** Debian's units give up after a few crashes in a row, or at some exit codes, and Caddy's never restarts. */
const POLICY = `${MANAGED}
[Unit]
StartLimitIntervalSec=0

[Service]
Restart=always
RestartSec=2
RestartPreventExitStatus=
`;

/** As a oneshot, wg-quick's unit would not watch wireguard-go, which it starts where the kernel has no WireGuard. */
const VPN_POLICY = `${POLICY}Type=forking\n`;

const LEFT_RUNNING = "/var/lib/forge/left-running";
const NOTE_RUNNING = `-/bin/sh -c 'ls /run/docker/runtime-runc/moby >>${LEFT_RUNNING} 2>/dev/null'`;
const POLICY_OF =
  '{{.Id}} {{.HostConfig.RestartPolicy.Name}} {{index .Config.Labels \\\\"com.docker.compose.project\\\\"}}';

const RESTARTED = "/run/forge-docker-restarted";

/**
 * After a crash in the middle of a container's start, Docker removes that container's endpoint but keeps its published
 * ports taken, until it starts again. So such a start counts as failed, though never twice in a row.
 */
const FREE_STALE_PORTS = `ExecStartPost=/bin/sh -c 'rm ${RESTARTED} 2>/dev/null && exit; journalctl --sync; \\
  journalctl -q -o cat _SYSTEMD_INVOCATION_ID=$$INVOCATION_ID | grep -q "Removing stale endpoint" || exit 0; \\
  ! touch ${RESTARTED}'`;

/**
 * Docker stops the containers that outlived its crash, and then takes them for stopped by hand: with `unless-stopped`
 * they would stay down for good. And one with `on-failure` that exits with 0 at a shutdown passes for a finished job.
 * So those that runc lists, after a crash or just before a stop, are started again.
 */
const DOCKER_POLICY = `${POLICY}ExecStartPre=${NOTE_RUNNING}
ExecStop=${NOTE_RUNNING}
${FREE_STALE_PORTS}
ExecStartPost=-/bin/sh -c 'xargs -r docker inspect -f "${POLICY_OF}" <${LEFT_RUNNING} | \\
  sed -nE "s/ (unless-stopped.*|on-failure forge-app$$)//p" | xargs -r docker start; rm ${LEFT_RUNNING}'
`;

/** Past its usual limit the journal would drop Caddy's lines, and a flood of requests could hide wrong logins. */
const CADDY_POLICY = `${POLICY}LogRateLimitBurst=10000000\n`;

const OWN_POLICIES: Record<string, string> = { caddy: CADDY_POLICY, docker: DOCKER_POLICY, [VPN_UNIT]: VPN_POLICY };

/** A role without Caddy may still have it from a baked image. On a server that already exists it is the owner's. */
export function stockCaddySteps({ role, ssh }: ServerSpec): Step[] {
  const how = servesHttps(role) ? ["stop"] : ssh ? undefined : ["disable", "--now"];
  return how ? [run("no stock Caddy", "stock-caddy", "stop_stock_caddy", PATHS.caddyfile, ...how)] : [];
}

/**
 * Brings each service of the role back after a crash. Docker does that for the containers.
 * `starting` are the steps that start such a service, whose reload of systemd then serves the policy too.
 */
export function withRestartPolicy(role: Role, starting: Step[]): Step[] {
  const units = [
    ...["ssh", "fail2ban", "unattended-upgrades"],
    ...(servesHttps(role) ? ["containerd", "docker", "caddy"] : []),
    ...(runs(role, "vpn") ? [VPN_UNIT] : []),
  ];
  const dropIn = (unit: string): Step => {
    const path = `/etc/systemd/system/${unit}.service.d/zz-forge-restart.conf`;
    return file(path, "0644", OWN_POLICIES[unit] ?? POLICY, "restart-policy");
  };
  return [
    ...units.map(dropIn),
    ...starting,
    run("restart policy", "restarts", "ensure_restart_policy", ...units),
    ...(runs(role, "vpn") ? [run("wireguard-go", "restarts", "ensure_tunnel_watched", VPN_UNIT)] : []),
  ];
}
