import { type Role, runs, servesHttps } from "../../spec/roles";
import { COMPOSE_PROJECTS, PATHS } from "../paths";
import { run, type Step } from "../steps";
import { NO_DOMAINS } from "./domains";
import { REGISTRY_JAIL } from "./registry-jail";
import { VPN_UNIT } from "./vpn";
import { NO_WILDCARD } from "./wildcard";

const NO_VPN = run("no vpn", "former-role", "remove_vpn", VPN_UNIT, PATHS.wireguard, PATHS.wireguardKey);
const NO_REGISTRY = run(
  "no registry",
  "former-role",
  "remove_registry",
  COMPOSE_PROJECTS.registry,
  PATHS.registry,
  REGISTRY_JAIL,
);
const NO_APP = run("no app", "release", "remove_app");
const NO_CADDY = run("no caddy", "former-role", "remove_caddy", PATHS.caddyfile);

/**
 * A service that outlived its role would keep the peers, passwords and tokens that are revoked later. Hardening has
 * closed its ports already.
 */
export function formerRoleSteps(role: Role): Step[] {
  return [
    ...(runs(role, "vpn") ? [] : [NO_VPN]),
    ...(runs(role, "registry") ? [] : [NO_REGISTRY]),
    ...(runs(role, "app") ? [] : [NO_APP]),
    // Such a role has no tls phase.
    ...(servesHttps(role) ? [] : [NO_DOMAINS, NO_CADDY, NO_WILDCARD]),
  ];
}
