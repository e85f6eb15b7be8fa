import type { Environment } from "../core/home";
import { MARKER, type LabPaths } from "./paths";

/** Whatever could lead a command to a real cloud, a real stack or a proxy outside. */
const LIVE_SETTING =
  /^(LINODE_|CLOUDFLARE_|CF_API_|HCLOUD_|PULUMI_|HIVEFORGE_ACME_|HIVEFORGE_RESOLVER|HIVEFORGE_DATABASE_)|^(https?|all|no|ftp|grpc)_proxy$/i;

/** Even in a database that live tenants use too, the lab's are in tables of their own. */
export function labDatabase(env: Environment): Record<string, string> {
  return { HIVEFORGE_DATABASE_URL: env.HIVEFORGE_LAB_DATABASE_URL ?? "", HIVEFORGE_DATABASE_SCHEMA: "hiveforge_lab" };
}

function withoutLiveSettings(env: Environment): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).filter(
      (entry): entry is [string, string] => entry[1] !== undefined && !LIVE_SETTING.test(entry[0]),
    ),
  );
}

/** The caller's environment as it is inside the lab. A `PATH` in `settings` goes before the caller's own. */
export function labEnvironment(env: Environment, paths: LabPaths, settings: Environment): Record<string, string> {
  const path = [settings.PATH, env.PATH].flatMap((folders) => folders?.split(":") ?? []).filter(Boolean);
  return {
    ...withoutLiveSettings(env),
    ...settings,
    PATH: [...new Set(path)].join(":"),
    [MARKER]: paths.home,
    HIVEFORGE_HOME: paths.home,
    HIVEFORGE_AUTHORIZED_KEY: env.HIVEFORGE_AUTHORIZED_KEY || `${paths.operatorKey}.pub`,
    ...labDatabase(env),
    HIVEFORGE_TRUSTED_CA: paths.trustedCa,
    PULUMI_BACKEND_URL: `file://${paths.stacks}`,
    PULUMI_CONFIG_PASSPHRASE_FILE: paths.passphrase,
    CURL_CA_BUNDLE: paths.trustedCa,
    SSL_CERT_FILE: paths.trustedCa,
    NODE_EXTRA_CA_CERTS: paths.trustedCa,
  };
}
