import { found, ApiError, type Api } from "../api";
import type { Machines } from "../world";
import { catalogRoutes } from "./catalog";
import { firewallRoutes } from "./firewalls";
import { imageRoutes } from "./images";
import { Project } from "./project";
import { serverRoutes } from "./servers";
import { settingRoutes } from "./settings";
import { sshKeyRoutes } from "./ssh-keys";

const CODES: Record<number, string> = {
  400: "json_error",
  401: "unauthorized",
  403: "forbidden",
  404: "not_found",
  409: "conflict",
  412: "resource_unavailable",
  422: "invalid_input",
  423: "locked",
  429: "rate_limit_exceeded",
  503: "unavailable",
};

export function hetznerApi(token: string, machines: Machines): Api {
  const project = new Project(machines);
  // 3,600 an hour, refilled by one a second.
  let allowance = { left: 3600, at: Date.now() };
  return {
    service: "hetzner",
    prefix: /^\/v1(?=\/)/,
    errorBody: (status, message) => ({ error: { code: CODES[status] ?? "server_error", message, details: null } }),
    admit(call) {
      if (call.token !== token) throw new ApiError(401, "unable to authenticate");
      const left = Math.min(3600, allowance.left + (Date.now() - allowance.at) / 1000);
      if (left < 1) throw new ApiError(429, "limit of 3600 requests per hour reached");
      allowance = { left: left - 1, at: Date.now() };
    },
    routes: {
      "GET (?:/servers|/firewalls)?/actions/*": (_, id) => ({
        body: { action: found(project.actions.get(Number(id)), "action not found") },
      }),
      "GET /actions": ({ query }) => ({
        body: { actions: query.getAll("id").flatMap((id) => project.actions.get(Number(id)) ?? []) },
      }),
      ...catalogRoutes(),
      ...serverRoutes(project),
      ...settingRoutes(project),
      ...imageRoutes(project),
      ...firewallRoutes(project),
      ...sshKeyRoutes(project),
    },
  };
}
