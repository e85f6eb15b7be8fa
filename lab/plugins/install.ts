import { copyFileSync, linkSync, readFileSync, realpathSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { PLUGINS } from "../../components/plugins";
import { privateFolder, type Environment } from "../../core/home";
import { findEngine } from "../../engine/install/find";
import { addDynamicLauncher, CLI, isExecutable, LANGUAGE_HOST, putInPlace } from "../../engine/install/programs";
import { HELD_BACK_ROOTS } from "./roots";

export interface InstalledPulumi {
  /** What makes `pulumi` mean this installation. The backend and the passphrase are the caller's to set. */
  env: Record<string, string>;
  /** The parts that are not Pulumi's own, such as `linode` or `language host`. */
  standIns: string[];
  /** The parts that are. */
  official: string[];
}

const STAND_INS: Record<keyof typeof PLUGINS, string> = {
  command: "command/index.js",
  random: "random.js",
  linode: "clouds/linode/index.js",
  cloudflare: "clouds/cloudflare.js",
  hetzner: "clouds/hcloud/index.js",
};

const LAUNCHER_MARK = "// A stand-in from hiveforge's lab.";
/** No stand-in speaks TLS, and an extra root certificate doubles the start of Node.js, from 0.04 s to 0.08 s. */
const NODE = `-S -u NODE_EXTRA_CA_CERTS ${HELD_BACK_ROOTS}=\${NODE_EXTRA_CA_CERTS} node`;

const manifestPath = require.resolve("hiveforge/package.json");

function writeLauncher(path: string, script: string, version: string): void {
  const compiled = pathToFileURL(join(dirname(manifestPath), "dist", "lab", "plugins", script));
  const source = `#!/usr/bin/env ${NODE}\n${LAUNCHER_MARK}\nprocess.argv.splice(2, 0, ${JSON.stringify(version)});\nimport(${JSON.stringify(compiled)});\n`;
  putInPlace(path, (draft) => writeFileSync(draft, source, { mode: 0o755 }));
}

/** Inside a lab, what looks like the user's own installation is that lab's. */
function isOfficial(path: string | undefined): path is string {
  if (!path || !isExecutable(path)) return false;
  return statSync(path).size > 8192 || !readFileSync(path, "utf8").includes(LAUNCHER_MARK);
}

/** Not a symbolic link: the CLI looks for its language host beside its real path. */
function linkOrCopy(source: string, path: string): void {
  putInPlace(path, (draft) => {
    try {
      linkSync(realpathSync(source), draft);
    } catch {
      copyFileSync(source, draft);
    }
  });
}

/**
 * Sets up a Pulumi in `folder`, of the official parts that are installed and stand-ins for the rest. It can be run again on
 * the same folder. An official cloud plugin talks to the real cloud unless it is given the settings of the lab's APIs.
 */
export async function installPulumi(
  folder: string,
  env: Environment,
  say: (line: string) => void,
): Promise<InstalledPulumi> {
  const bin = privateFolder(resolve(folder), "bin");
  const home = privateFolder(resolve(folder), "pulumi-home");
  const otherPaths = (env.PATH ?? "").split(delimiter).filter((entry) => entry && entry !== bin);
  const engine = await findEngine({ ...env, PATH: otherPaths.join(delimiter) }, say);
  const standIns: string[] = [];

  linkOrCopy(engine.path, join(bin, CLI));
  addDynamicLauncher(bin);
  // Plugins look for `node` on the path, which sudo may have cut short.
  putInPlace(join(bin, "node"), (draft) => symlinkSync(process.execPath, draft));
  if (isOfficial(engine.languageHost)) {
    linkOrCopy(engine.languageHost, join(bin, LANGUAGE_HOST));
  } else {
    writeLauncher(join(bin, LANGUAGE_HOST), "language-host.js", engine.version);
    standIns.push("language host");
  }

  const { dependencies } = JSON.parse(readFileSync(manifestPath, "utf8"));
  const usersHome = env.PULUMI_HOME || join(env.HOME || homedir(), ".pulumi");
  for (const [key, { name, version }] of Object.entries(PLUGINS)) {
    const folderOf = (wanted: string): string => join("plugins", `resource-${name}-v${wanted}`);
    const program = `pulumi-resource-${name}`;
    const officialOf = (wanted: string): string | undefined =>
      [join(usersHome, folderOf(wanted), program)].find(isOfficial);
    if (!officialOf(version)) standIns.push(name);
    // A stack may also name the version of the SDK, which is a provider's default.
    for (const wanted of new Set<string>([version, dependencies[`@pulumi/${name}`]])) {
      const path = join(privateFolder(home, folderOf(wanted)), program);
      const official = officialOf(wanted) ?? officialOf(version);
      if (official) linkOrCopy(official, path);
      else writeLauncher(path, STAND_INS[key as keyof typeof PLUGINS], wanted);
    }
  }

  return {
    env: {
      PATH: [bin, ...otherPaths].join(delimiter),
      PULUMI_HOME: home,
      PULUMI_SKIP_UPDATE_CHECK: "true",
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      PULUMI_DISABLE_REGISTRY_RESOLVE: "true",
      // A plugin of any version on the user's path would otherwise win over these.
      PULUMI_IGNORE_AMBIENT_PLUGINS: "true",
    },
    standIns,
    official: ["language host", ...Object.values(PLUGINS).map(({ name }) => name)].filter(
      (part) => !standIns.includes(part),
    ),
  };
}
