import { SERVICE_PORTS } from "../../spec/roles";
import { composeText, withDefaults } from "../app/compose";
import { CONFINED } from "../app/confinement";
import { COMPOSE_PROJECTS, PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { directory, file, type Phase, run } from "../steps";
import { registryJailSteps } from "./registry-jail";

export const REGISTRY_IMAGE = "distribution/distribution:3";

const COMPOSE = withDefaults({
  services: {
    registry: {
      image: REGISTRY_IMAGE,
      ...CONFINED,
      ports: [`127.0.0.1:${SERVICE_PORTS.registry}:5000`],
      volumes: [`${PATHS.registry}/auth:/auth:ro`, `${PATHS.registry}/data:/var/lib/registry`],
      environment: {
        REGISTRY_AUTH: "htpasswd",
        REGISTRY_AUTH_HTPASSWD_REALM: "registry",
        REGISTRY_AUTH_HTPASSWD_PATH: "/auth/htpasswd",
        REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY: "/var/lib/registry",
        REGISTRY_LOG_LEVEL: "info",
        OTEL_TRACES_EXPORTER: "none",
      },
      restart: "unless-stopped",
    },
  },
});

export function registryService({ spec, secrets }: ServerPlan): Pick<Phase, "steps" | "secrets"> {
  const project = COMPOSE_PROJECTS.registry;
  const htpasswd = `${PATHS.registry}/auth/htpasswd`;
  const steps = [
    ...registryJailSteps(),
    directory(PATHS.registry, "0700"),
    directory(`${PATHS.registry}/auth`, "0755"),
    directory(`${PATHS.registry}/data`, "0755"),
    run(`file ${htpasswd}`, "registry", "ensure_htpasswd", htpasswd, spec.registryUser, secrets.registryPassword),
    file(`${PATHS.registry}/docker-compose.yml`, "0644", composeText(COMPOSE), project),
    run(`compose ${project}`, "compose", "ensure_project", project, PATHS.registry, REGISTRY_IMAGE),
  ];
  return { steps, secrets: [secrets.registryPassword] };
}
