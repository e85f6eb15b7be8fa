import { type Role, runs, servesHttps } from "../../spec/roles";
import { COMPOSE_PROJECTS, PATHS } from "../paths";
import { run, type Step } from "../steps";
import { NO_WILDCARD } from "./tls";
import { VPN_UNIT } from "./vpn";

/** A service that outlived its role would keep the peers, passwords and tokens that are revoked later. */
export function formerRoleSteps(role: Role): Step[] {
  const projects = (["registry", "app"] as const).filter((service) => !runs(role, service));
  return [
    ...(runs(role, "vpn") ? [] : [run("no vpn", "former-role", "stop_unit", VPN_UNIT, PATHS.wireguard)]),
    ...projects.map((name) => run(`no ${name}`, "former-role", "stop_project", COMPOSE_PROJECTS[name], PATHS[name])),
    // Such a role has no tls phase.
    ...(servesHttps(role) ? [] : [run("no caddy", "former-role", "stop_unit", "caddy", PATHS.caddyfile), NO_WILDCARD]),
  ];
}
