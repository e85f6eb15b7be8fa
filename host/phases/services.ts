import { runs, servesHttps } from "../../spec/roles";
import { databaseRules } from "../firewall";
import type { ServerPlan } from "../plan";
import { type Phase, run, service } from "../steps";
import { appService } from "./app";
import { formerRoleSteps } from "./former-role";
import { registryService } from "./registry";
import { INSTEAD_OF_RELEASE } from "./suspension";
import { stockCaddySteps, withRestartPolicy } from "./units";
import { vpnSteps } from "./vpn";

export function servicesPhase(plan: ServerPlan): Phase {
  const { role } = plan.server;
  const registry = runs(role, "registry") ? registryService(plan) : undefined;
  const app = runs(role, "app") ? appService(plan) : undefined;
  const others = [
    ...stockCaddySteps(plan.server),
    ...withRestartPolicy(role, runs(role, "vpn") ? vpnSteps(plan) : []),
    ...(registry?.steps ?? []),
  ];
  const steps = [
    run("onboarded", "marker", "require_marker"),
    // These rules are not in hardening, which depends on no other server.
    run("firewall for other servers", "ufw", "ensure_sibling_rules", ...databaseRules(plan.server, plan.siblings)),
    ...(servesHttps(role)
      ? [
          service("docker", "restart", ["docker", "info"]),
          run("container guard", "guard", "ensure_guard", ...(app?.namedBridges ?? [])),
          run("docker's firewall rules", "docker-rules", "ensure_docker_rules"),
        ]
      : []),
    ...formerRoleSteps(role),
    ...others,
    ...((app && plan.isSuspended ? INSTEAD_OF_RELEASE : app?.steps) ?? []),
  ];
  const secrets = [...new Set([...(registry?.secrets ?? []), ...(app?.secrets ?? [])])];
  const [beside, from] = [others[0]?.id, app?.steps[0]?.id];
  const overlap = beside && from && !app?.needsRegistry && !plan.isSuspended ? { beside, from } : undefined;
  return { name: "services", steps, secrets, overlap };
}
