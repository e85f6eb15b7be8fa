import { posix } from "node:path";
import { mapValues } from "../../core/data";
import { Secret } from "../../core/secret";
import { holderOf, hostOf, serviceHost } from "../../spec/hostnames";
import type { LocalImage } from "../../spec/types";
import { appImages, isInOwnRegistry } from "../app/images";
import { COMPOSE_PROJECTS, MANAGED, PATHS } from "../paths";
import type { ServerPlan } from "../plan";
import { type Argument, type HostFile, type Phase, type Step, absent, directory, file, run, sidePhase } from "../steps";

/** What a release is made of. */
export interface ReleaseContents {
  /** All lie in the app's folder. */
  files: HostFile[];
  /** Folders for the app's data, which Docker would not make by itself. */
  folders: string[];
  /** For Compose to interpolate, besides those in `.env`. */
  variables: Record<string, Secret>;
}

const RECOVER_UNIT = `${MANAGED}
[Unit]
Description=Undo a release of the app that a reboot cut short
ConditionPathExists=/var/lib/forge/releases/trying
Wants=docker.service
After=docker.service ufw.service

[Service]
Type=oneshot
LimitNOFILE=65536
ExecStart=/usr/bin/python3 -B /usr/local/lib/forge/release recover

[Install]
WantedBy=multi-user.target
`;

/** The images are fetched and the files staged before the last step touches anything that runs. */
export function releaseSteps(plan: ServerPlan, { files, folders, variables }: ReleaseContents): Step[] {
  const { spec, server } = plan;
  const settings = (show: (value: Secret) => string): string =>
    JSON.stringify({
      host: hostOf(spec, server, "app"),
      healthPath: spec.app.healthPath,
      folders,
      dataFolders: spec.app.dataFolders?.map((key) => posix.join(PATHS.app, key)),
      variables: mapValues(variables, show),
    });
  const content = new Secret(
    settings((value) => value.reveal()),
    settings(String),
  );
  const origin = server.ssh ? "existing" : "created";
  return [
    file("/etc/systemd/system/forge-release-recover.service", "0644", RECOVER_UNIT),
    directory(PATHS.app, "0700"),
    run("release program", "release", "begin_release"),
    ...(spec.app.localImages ?? []).map(({ source, id }) =>
      run(`local image ${source}`, "app-images", "ensure_local_image", id, source),
    ),
    ...ownRegistrySteps(plan),
    ...files.map((each) => run(`file ${each.path}`, "release", "stage_file", each)),
    run(
      `compose ${COMPOSE_PROJECTS.app}`,
      "release",
      "ensure_release",
      origin,
      { path: "/var/lib/forge/releases/next/settings.json", mode: "0600", content },
      ...logins(plan).flat(),
    ),
  ];
}

/** A host, a user and a password for each registry that the app may pull from. */
function logins({ spec, secrets }: ServerPlan): Argument[][] {
  const own =
    ownImages({ spec }).length > 0
      ? [[`${serviceHost(spec, "registry")}`, spec.registryUser, secrets.registryPassword]]
      : [];
  return [...own, ...(spec.app.registries ?? []).map(({ host, user, password }) => [host, user, new Secret(password)])];
}

export function registryPasswords({ spec }: ServerPlan): Secret[] {
  return (spec.app.registries ?? []).map(({ password }) => new Secret(password));
}

/** The app's images that lie in the tenant's own registry. */
export function ownImages({ spec }: Pick<ServerPlan, "spec">): string[] {
  return appImages(spec).filter((image) => isInOwnRegistry(spec, image));
}

/** Lets Docker trust the tenant's registry, and waits for it to give the app's images that lie in it. */
function ownRegistrySteps({ spec, server, secrets }: ServerPlan): Step[] {
  const host = serviceHost(spec, "registry");
  if (!host) return [];
  const trust = `/etc/docker/certs.d/${host}/forge-ca.crt`;
  const where = holderOf(spec, "registry")?.label === server.label ? "here" : "elsewhere";
  const login = [host, where, spec.registryUser, secrets.registryPassword];
  return [
    spec.tls.trustedCa ? file(trust, "0644", spec.tls.trustedCa) : absent(trust),
    ...ownImages({ spec }).map((image) => run(`image ${image}`, "app-images", "ensure_image", image, ...login)),
  ];
}

/** Gives a fact, under its id, for each of these that the server has. */
export function findImagesPhase(images: readonly LocalImage[]): Phase {
  const step = run("find local images", "app-images", "report_local_images", ...images.map(({ id }) => id));
  return sidePhase("find local images", 120, [step]);
}

/** Streaming: takes an archive as `docker save` writes it. */
export function loadImagePhase({ id, source }: LocalImage): Phase {
  const step = run(`load ${source}`, "app-images", "load_local_image", id);
  return sidePhase("load image", 1800, [step]);
}
