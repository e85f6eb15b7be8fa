import { Secret } from "../../core/secret";
import { serverForm } from "../../spec/compose/server-form";
import { hasCompose } from "../../spec/compose/variables";
import { hostOf, serviceHost } from "../../spec/hostnames";
import { SERVICE_PORTS } from "../../spec/roles";
import type { AppSpec } from "../../spec/types";
import { domainsOn } from "../domain-records";
import type { ServerPlan } from "../plan";
import { type Compose, literal, withDefaults } from "./compose";
import { CONFINED, CONFINED_UNKNOWN_IMAGE } from "./confinement";

export const CTFD_IMAGE = "ctfd/ctfd:3.8.7";
export const CTFD_ADMIN = "admin";

export type Variables = Record<string, string | Secret>;

export function isDefaultApp(app: AppSpec): boolean {
  return app.compose === undefined && app.image === undefined;
}

/** Whether hiveforge sets the app up as CTFd, with an admin and a front page. */
export function isCtfd(app: AppSpec): boolean {
  return isDefaultApp(app) || app.ctfd === true;
}

export function appCompose(app: AppSpec): Compose {
  if (hasCompose(app)) return withDefaults(serverForm(app));
  const ports = [`${SERVICE_PORTS.app}:${app.port ?? SERVICE_PORTS.app}`];
  if (app.image)
    return withDefaults({ services: { app: { image: literal(app.image), ports, ...CONFINED_UNKNOWN_IMAGE } } });
  // A new volume takes its owner from the image, which gives CTFd's user these two folders and no other under /var.
  const volumes = ["data:/var/uploads", "logs:/var/log/CTFd"];
  return withDefaults({
    services: { app: { image: CTFD_IMAGE, ports, volumes, ...CONFINED } },
    volumes: { data: {}, logs: {} },
  });
}

/** What hiveforge tells the app about its tenant. */
export function standardVariables({ spec, server, secrets }: ServerPlan): Variables {
  const registry = serviceHost(spec, "registry");
  const [domain] = spec.siteUrlFromDomain ? domainsOn(spec, server) : [];
  return {
    SITE_URL: `https://${domain ?? hostOf(spec, server, "app")}`,
    SECRET_KEY: secrets.appSecretKey,
    SERVER_SECRET: secrets.serverSecret,
    ...(registry && {
      REGISTRY_HOST: registry,
      REGISTRY_USER: spec.registryUser,
      REGISTRY_PASS: secrets.registryPassword,
    }),
    LAB_ENABLED: "true",
    TIER: spec.tier,
    ...(isCtfd(spec.app) && { REVERSE_PROXY: "true" }),
    ...(isDefaultApp(spec.app) && {
      DATABASE_URL: "sqlite:////var/uploads/ctfd.db",
      UPLOAD_FOLDER: "/var/uploads/files",
      LOG_FOLDER: "/var/log/CTFd",
    }),
    ...(isCtfd(spec.app) && {
      PRESET_ADMIN_NAME: CTFD_ADMIN,
      PRESET_ADMIN_EMAIL: spec.adminEmail,
      PRESET_ADMIN_PASSWORD: secrets.adminPassword,
      PRESET_CONFIGS: JSON.stringify({ setup: true, ctf_name: spec.name }),
    }),
  };
}

/** The tenant's own `env` and `secretEnv`, in an order that does not depend on the spec's. */
export function ownVariables(app: AppSpec): Variables {
  const secrets = Object.entries(app.secretEnv).map(([name, value]) => [name, new Secret(value)] as const);
  return Object.fromEntries<string | Secret>(
    [...Object.entries(app.env), ...secrets].sort(([a], [b]) => (a < b ? -1 : 1)),
  );
}
