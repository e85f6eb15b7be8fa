import { Secret } from "../../core/secret";
import { holderOf, serviceHost } from "../../spec/hostnames";
import { SERVICE_PORTS } from "../../spec/roles";
import { composeText, lastingServices, literal } from "../app/compose";
import { appCompose, isDefaultApp, ownVariables, standardVariables } from "../app/definition";
import { envFile, interpolated, OVERRIDE_PATH, overrideFile } from "../app/environment";
import { appImages, isInOwnRegistry } from "../app/images";
import { appNetworks } from "../app/networks";
import { COMPOSE_PROJECTS, PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { absent, directory, file, type Phase, run, type Step } from "../steps";

export function appService(
  plan: ServerPlan,
): Pick<Phase, "steps" | "secrets"> & { needsRegistry: boolean; namedBridges: string[] } {
  const { app } = plan.spec;
  const project = COMPOSE_PROJECTS.app;
  const { compose, features, namedBridges } = appNetworks(appCompose(app), plan);
  const [standard, own] = [standardVariables(plan), ownVariables(app)];
  const variables = { ...standard, ...own };
  const up = [project, PATHS.app, lastingServices(compose).join(" "), ...interpolated(compose, variables)];
  const ownImages = appImages(plan.spec).filter((image) => isInOwnRegistry(plan.spec, image));
  const steps = [
    ...registryAccess(plan, ownImages),
    directory(PATHS.app, "0700"),
    file(`${PATHS.app}/docker-compose.yml`, "0600", composeText(compose), project),
    file(OVERRIDE_PATH, "0600", overrideFile(compose, standard, own), project),
    file(`${PATHS.app}/.env`, "0600", envFile(variables), project),
    run(`networks ${project}`, "compose-networks", "remove_outdated_networks", project, PATHS.app, ...features),
    run(`compose ${project}`, "compose", "ensure_project", ...up),
    ...(isDefaultApp(app) ? [run("front page", "ctfd", "ensure_front_page", project, `${SERVICE_PORTS.app}`)] : []),
  ];
  return { steps, secrets: appSecrets(plan), needsRegistry: ownImages.length > 0, namedBridges };
}

/** All that the app is told in secret and so might print, also as Compose would quote it in an error. */
export function appSecrets(plan: ServerPlan): Secret[] {
  return [...Object.values(standardVariables(plan)), ...Object.values(ownVariables(plan.spec.app))]
    .filter((value) => value instanceof Secret)
    .flatMap((secret) => (secret.reveal().includes("$") ? [secret, new Secret(literal(secret.reveal()))] : [secret]));
}

/** Lets Docker trust the tenant's registry, and pulls the app's images that lie in it. */
function registryAccess({ spec, server, secrets }: ServerPlan, images: readonly string[]): Step[] {
  const host = serviceHost(spec, "registry");
  if (!host) return [];
  const trust = `/etc/docker/certs.d/${host}/forge-ca.crt`;
  const where = holderOf(spec, "registry")?.label === server.label ? "here" : "elsewhere";
  const login = [host, where, spec.registryUser, secrets.registryPassword];
  return [
    spec.tls.trustedCa ? file(trust, "0644", spec.tls.trustedCa) : absent(trust),
    ...images.map((image) => run(`image ${image}`, "compose", "ensure_image", image, ...login)),
  ];
}
