import { CLIENT_PREFIX } from "../caddyfile";
import { MANAGED, PATHS } from "../paths";
import { file, run, type Step } from "../steps";

export const REGISTRY_JAIL = "forge-registry";

/** Caddy logs a registry's request only if it had credentials, and gives the app's a `user_id`. So each other 401 is a wrong login. */
const FILTER = String.raw`${MANAGED}
[Definition]
journalmatch = _SYSTEMD_UNIT=caddy.service
failregex = ^[^{]*\{[^{]*"logger":"http\.log\.access[^"]*",[^{]*"request":\{"remote_ip":"<ADDR>",.*"user_id":"",.*"status":401\b
`;

/** Caddy answers 429 to a client that has a file here. fail2ban makes the files of its current bans anew as it starts. */
const ACTION = `${MANAGED}
[Definition]
actionstart_on_demand = false
actionstart = rm -rf ${PATHS.registryBans}
actionstop = rm -rf ${PATHS.registryBans}
actionban = install -D /dev/null ${PATHS.registryBans}/<ip>/<prefix>
actionunban = rm -rf ${PATHS.registryBans}/<ip>

[Init]
prefix = ${CLIENT_PREFIX.ipv4}

[Init?family=inet6]
prefix = ${CLIENT_PREFIX.ipv6}
`;

const SETTINGS = `${MANAGED}
[${REGISTRY_JAIL}]
enabled = true
backend = systemd
filter = ${REGISTRY_JAIL}
action = ${REGISTRY_JAIL}
maxretry = 10
findtime = 10m
bantime = 10m
ignorecommand = /usr/bin/test -e /var/lib/forge/operators/<ip>
`;

/** Throttles wrong registry logins. The jail comes last, since fail2ban does not start if a jail's files are missing. */
export function registryJailSteps(): Step[] {
  return [
    file(`/etc/fail2ban/filter.d/${REGISTRY_JAIL}.conf`, "0644", FILTER, "registry-jail"),
    file(`/etc/fail2ban/action.d/${REGISTRY_JAIL}.conf`, "0644", ACTION, "registry-jail"),
    file(`/etc/fail2ban/jail.d/${REGISTRY_JAIL}.local`, "0644", SETTINGS, "registry-jail"),
    run("registry jail", "registry", "ensure_registry_jail", REGISTRY_JAIL),
  ];
}
