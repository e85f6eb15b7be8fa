import { join, resolve } from "node:path";
import type { Environment } from "../core/home";
import { managedRunOf } from "../core/managed-run";
import { databaseSettings } from "../database/settings";
import { pulumiSettings } from "./settings";
import { clientVariables } from "./storage/postgres-settings";

const PATH_VARIABLES = ["HIVEFORGE_AUDIT_LOG", "HIVEFORGE_AUDIT_KEY_FILE"];
/** The spec that the engine gets is complete, so these could only add what its caller left out. */
const SPEC_DEFAULTS = ["HIVEFORGE_AUTHORIZED_KEY", "HIVEFORGE_TRUSTED_CA", "CF_API_TOKEN"];

const LAZY_LOADING = join(__dirname, "lazy-loading.js");

/** All that the engine, the program and the plugins get. */
export function engineEnvironment(env: Environment): Environment {
  const database = databaseSettings(env);
  return {
    ...env,
    ...Object.fromEntries(PATH_VARIABLES.map((name) => [name, env[name] && resolve(env[name])])),
    ...Object.fromEntries(SPEC_DEFAULTS.map((name) => [name, undefined])),
    ...pulumiSettings(env),
    ...(env.HIVEFORGE_NO_DOWNLOADS === "1" && { PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true" }),
    NODE_OPTIONS: `${env.NODE_OPTIONS ?? ""} --require ${JSON.stringify(LAZY_LOADING)}`.trim(),
    ...(database && clientVariables(database, Object.keys(env), managedRunOf(env)?.lock)),
    // Pulumi takes an empty passphrase as given, and would then pass over the file.
    PULUMI_CONFIG_PASSPHRASE: env.PULUMI_CONFIG_PASSPHRASE || undefined,
    // The command plugin dials the agent even when it has a key, and fails if the agent has gone.
    SSH_AUTH_SOCK: undefined,
    HIVEFORGE_AGENT_SOCKET: env.SSH_AUTH_SOCK,
    PULUMI_ENABLE_STREAMING_JSON_PREVIEW: undefined,
    // Our settings file is new on every run, and must not bring a new salt with it.
    PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER: "true",
  };
}
