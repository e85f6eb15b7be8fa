import type { Environment } from "../../core/home";

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export function withSystemPath(env: Environment): Environment {
  return { ...env, PATH: [SYSTEM_PATH, env.PATH].filter(Boolean).join(":") };
}
