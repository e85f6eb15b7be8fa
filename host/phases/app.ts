import { Secret } from "../../core/secret";
import { secretsInFiles } from "../../spec/compose/file-secrets";
import { hasCompose } from "../../spec/compose/variables";
import { SERVICE_PORTS } from "../../spec/roles";
import { composeText, literal, publishesApp, withoutPullPolicies } from "../app/compose";
import { appCompose, isCtfd, ownVariables, standardVariables } from "../app/definition";
import { fileVariables } from "../app/env-files";
import { envFile, interpolated, OVERRIDE_PATH, overrideFile } from "../app/environment";
import { appFiles, appFolders } from "../app/files";
import { appNetworks } from "../app/networks";
import { COMPOSE_PROJECTS, PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { type Phase, run } from "../steps";
import { ownImages, registryPasswords, releaseSteps } from "./release";

export function appService(
  plan: ServerPlan,
): Pick<Phase, "steps" | "secrets"> & { needsRegistry: boolean; namedBridges: string[] } {
  const { app } = plan.spec;
  const project = COMPOSE_PROJECTS.app;
  const { compose, namedBridges } = appNetworks(appCompose(app), plan);
  const [standard, own] = [standardVariables(plan), ownVariables(app)];
  const variables = { ...standard, ...own };
  const fromFiles = fileVariables(app, standard);
  const files = [
    ...appFiles(plan),
    { path: `${PATHS.app}/docker-compose.yml`, mode: "0600", content: composeText(withoutPullPolicies(compose)) },
    { path: OVERRIDE_PATH, mode: "0600", content: overrideFile(compose, standard, own, fromFiles) },
    { path: `${PATHS.app}/.env`, mode: "0600", content: envFile(variables, fromFiles) },
  ];
  const web = Object.entries(compose.services).flatMap(([name, service]) => (publishesApp(service) ? [name] : []));
  const steps = [
    ...releaseSteps(plan, { files, folders: appFolders(plan), variables: interpolated(compose, variables, fromFiles) }),
    ...(isCtfd(app) ? [run("front page", "ctfd", "ensure_front_page", project, `${SERVICE_PORTS.app}`, ...web)] : []),
  ];
  const secrets = [...appSecrets(plan), ...registryPasswords(plan)];
  return { steps, secrets, needsRegistry: ownImages(plan).length > 0, namedBridges };
}

/** All that the app is told in secret and so might print, also as Compose would quote it in an error. */
export function appSecrets(plan: ServerPlan): Secret[] {
  const { app } = plan.spec;
  const inFiles = (hasCompose(app) ? secretsInFiles(app) : []).map((value) => new Secret(value));
  return [...Object.values(standardVariables(plan)), ...Object.values(ownVariables(app)), ...inFiles]
    .filter((value) => value instanceof Secret)
    .flatMap((secret) => (secret.reveal().includes("$") ? [secret, new Secret(literal(secret.reveal()))] : [secret]));
}
