import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { satisfies } from "semver";
import { backendFolder } from "../audit/backend-folder";
import { auditKeyPath, nextKeyPath } from "../audit/key";
import { logPath, loggedTenants } from "../audit/locate";
import { CLOUDS } from "../clouds";
import { PLUGINS } from "../components/plugins";
import { hasCode, messageOf } from "../core/errors";
import { type Environment, homeOf } from "../core/home";
import { Database } from "../database/database";
import { usesDatabase } from "../database/settings";
import { installedEngine } from "../engine/install/find";
import { missingPlugins } from "../engine/install/plugins";
import { onPath } from "../engine/install/programs";
import { passphrasePath } from "../engine/settings";
import { objectsOf } from "../engine/storage/objects";
import { readChange, refuseFormerPassphrase } from "../engine/storage/passphrase-change";
import { enrollmentFolder, organisationFile } from "../enrollment/paths";
import { labUnavailable } from "../lab";
import { passwordSource } from "../tenants/backup/repository-settings";
import { inspectStorage } from "../tenants/shared/database-keys";
import { MANIFEST } from "./manifest";

export interface Check {
  name: string;
  /** What is `absent` is needed for some uses only. */
  state: "ok" | "absent" | "problem";
  detail: string;
}

export interface Backup {
  name: string;
  where: string;
  why: string;
}

const TOKENS = [
  ...Object.values(CLOUDS).map(({ title, tokenVariables }) => ({
    name: `${title} token`,
    variables: tokenVariables,
    use: `servers at ${title}`,
  })),
  { name: "Cloudflare token", variables: ["CLOUDFLARE_API_TOKEN"], use: "DNS, unless that is manual" },
  { name: "Wildcard token", variables: ["CF_API_TOKEN"], use: "a wildcard without an NS record" },
];

export async function checkMachine(env: Environment): Promise<Check[]> {
  const engine = await installedEngine(env);
  const obstacle = labUnavailable();
  return [
    nodeCheck(),
    optional(
      "Pulumi engine",
      engine && `${engine.version}, at ${engine.path}`,
      "none yet; the first run that needs one downloads or builds it",
    ),
    pluginCheck(env),
    optional("OpenSSH", onPath("ssh", env), "no ssh on the path; `hiveforge ssh` needs it"),
    optional("restic", onPath("restic", env), "no restic on the path; `hiveforge backup` and `restore` need it"),
    ...TOKENS.map(({ name, variables, use }) => {
      const variable = variables.find((candidate) => env[candidate]?.trim());
      return optional(name, variable && `$${variable} is set`, `set $${variables[0]} for ${use}`);
    }),
    homeCheck(homeOf(env)),
    ...(await databaseChecks(env)),
    ...(await rekeyChecks(env)),
    optional("Lab", obstacle ? undefined : "can run here", obstacle ?? ""),
  ];
}

function optional(name: string, found: string | undefined, otherwise: string): Check {
  return found ? { name, state: "ok", detail: found } : { name, state: "absent", detail: otherwise };
}

function pluginCheck(env: Environment): Check {
  const missing = missingPlugins(Object.values(PLUGINS), env).map(({ name, version }) => `${name} ${version}`);
  const otherwise = `no ${missing.join(", ")}; a run installs those that it needs before it orders anything`;
  return optional("Pulumi plugins", missing.length === 0 ? "all are installed" : undefined, otherwise);
}

function nodeCheck(): Check {
  const [name, version, wanted] = ["Node.js", process.versions.node, MANIFEST.engines.node];
  return satisfies(version, wanted)
    ? { name, state: "ok", detail: version }
    : { name, state: "problem", detail: `${version} is too old; install ${wanted}` };
}

/** Only after a rekey. A backend that cannot be read is another check's finding. */
async function rekeyChecks(env: Environment): Promise<Check[]> {
  const change = await (async () => readChange(objectsOf(env, Database.of(env)?.asItIs)))().catch(() => undefined);
  if (!change) return [];
  const unfinished = change.state === "done" ? undefined : "its change is unfinished; run `hiveforge rekey --finish`";
  const problem = await refuseFormerPassphrase(change, env).then(() => unfinished, messageOf);
  const detail = problem ?? `changed by ${change.actor} at ${change.at}`;
  return [{ name: "Passphrase", state: problem ? "problem" : "ok", detail }];
}

async function databaseChecks(env: Environment): Promise<Check[]> {
  try {
    const database = Database.of(env);
    return database ? [{ name: "Database", state: "ok", detail: await inspectStorage(database, env) }] : [];
  } catch (error) {
    return [{ name: "Database", state: "problem", detail: messageOf(error) }];
  }
}

function homeCheck(home: string): Check {
  const check = (state: Check["state"], finding: string): Check => ({ name: "Home", state, detail: home + finding });
  try {
    const stats = statSync(home);
    if (!stats.isDirectory()) return check("problem", " is not a folder; set $HIVEFORGE_HOME to one");
    accessSync(home, constants.R_OK | constants.W_OK | constants.X_OK);
    const isOpen = process.platform !== "win32" && (stats.mode & 0o077) !== 0;
    return isOpen ? check("problem", " is open to other users; `chmod 700` it") : check("ok", ", private");
  } catch (error) {
    if (hasCode(error, "ENOENT")) return check("ok", ", which the first run makes");
    return check("problem", ` cannot be used (${messageOf(error)})`);
  }
}

/** A secret that comes from a variable is named by the variable; a backend's URL may hold a password too. */
export function backupsOf(env: Environment): Backup[] {
  const logs = join(homeOf(env), "audit");
  const slugs = homeCheck(homeOf(env)).state === "problem" ? [] : loggedTenants(env);
  const elsewhere = new Set(slugs.map((slug) => logPath(slug, env)).filter((path) => dirname(path) !== logs));
  const database = usesDatabase(env) ? "the database at $HIVEFORGE_DATABASE_URL" : undefined;
  const nextKey = {
    name: "Next audit key",
    where: nextKeyPath(env),
    why: "Some logs are under it already. Run `hiveforge audit rekey` to finish the change.",
  };
  const enrollment = {
    name: "Enrollment",
    where: enrollmentFolder(env),
    why: "The organisation's record, without which its shards cannot be opened, and the nodes.",
  };
  return [
    {
      name: "Stacks",
      where: database ?? backendFolder(env) ?? "the backend at $PULUMI_BACKEND_URL",
      why: "Without them, no tenant can be changed or destroyed.",
    },
    {
      name: "Passphrase",
      where: env.PULUMI_CONFIG_PASSPHRASE ? "$PULUMI_CONFIG_PASSPHRASE" : passphrasePath(env),
      why: "It opens the stacks' secrets, so keep it apart from them.",
    },
    {
      name: "Audit key",
      where: env.HIVEFORGE_AUDIT_KEY ? "$HIVEFORGE_AUDIT_KEY" : auditKeyPath(env),
      why: "Without it, no log can be verified or extended.",
    },
    ...(existsSync(nextKey.where) ? [nextKey] : []),
    {
      name: "Audit logs",
      where: database ?? [logs, ...elsewhere].join(", "),
      why: `With their ${database ? "checkpoints" : ".checkpoint files"}. A run stops if its tenant's log is missing.`,
    },
    {
      name: "Backup password",
      where: passwordSource(env),
      why: "Without it, nothing that `hiveforge backup` made can be restored.",
    },
    ...(existsSync(organisationFile(env)) ? [enrollment] : []),
  ];
}
