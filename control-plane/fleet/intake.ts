/** A spec that comes over HTTP. It may use the keys listed here alone, and none of them reads a file. */
import { z } from "zod";
import { camelCase, isMapping, pathTo } from "../../core/data";
import { InputError, type Problem } from "../../core/errors";
import type { Environment } from "../../core/home";
import { checkUserData } from "../../host/cloud-init";
import { type SpecRequest, parseRequest } from "../../spec/defaults";
import { Reader, nearest } from "../../spec/reader";
import { ROLES } from "../../spec/roles";
import { LETS_ENCRYPT, readTls } from "../../spec/tls";
import type { TenantSpec } from "../../spec/types";
import { exposedSecrets, unmask } from "../../spec/unmask";

const text = z.string().optional();
const whole = z.int().optional();
const variables = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional();
const document = z.union([z.looseObject({}), z.string()]).optional();

const AS_SHOWN = "or what `GET` shows for this tenant";

const server = z.strictObject({
  role: z.enum(ROLES).optional(),
  label: text,
  cloud: z.enum(["linode", "hetzner"]).optional(),
  region: text,
  plan: text,
  image: text,
  openPorts: z.array(z.union([z.int(), z.string()])).optional(),
  cloudInit: z
    .strictObject({
      overlay: document.describe("A cloud-config, as a mapping or as text"),
      firewall: z.enum(["web", "internal", "db"]).optional(),
    })
    .optional(),
});

export const remoteSpec = z.strictObject({
  name: z.string(),
  slug: text,
  baseDomain: z.string(),
  tier: z.enum(["solo", "standard", "pro"]).optional(),
  adminEmail: text,
  authorizedKey: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe("The text of public keys. The default is the service's $HIVEFORGE_AUTHORIZED_KEY"),
  sshPort: whole,
  serverSecret: text,
  registryUser: text,
  registryPassword: text,
  wallClockCapSeconds: whole,
  servers: z.array(server).optional(),
  app: z
    .strictObject({
      compose: document.describe("A compose file, as a mapping or as text"),
      image: text,
      port: whole,
      env: variables,
      secretEnv: variables,
      healthPath: text,
      vpnAccess: z.boolean().optional(),
    })
    .optional(),
  tls: z
    .strictObject({
      wildcard: z.boolean().optional(),
      cloudflareToken: text,
      acmeDirectory: text.describe(`\`production\`, \`staging\`, the service's own, ${AS_SHOWN}`),
      trustedCa: text.describe(`The service's own, ${AS_SHOWN}`),
    })
    .optional(),
  dns: z.enum(["cloudflare", "manual"]).optional().describe(`\`cloudflare\`, ${AS_SHOWN}`),
  vpn: z
    .strictObject({
      peers: z.array(z.strictObject({ name: z.string(), publicKey: z.string(), address: text })).optional(),
    })
    .optional(),
  protect: z.boolean().optional(),
  expiresAt: text.describe("When the tenant is torn down, such as 2030-01-31T12:00:00Z"),
  enrollment: z.enum(["off", "required"]).optional().describe(`\`off\`, ${AS_SHOWN}`),
});

const MAX_PROBLEMS = 100;

/** A copy with what `schema` allows. Whether the values are good is for `parseSpec` to say. */
function allowed(schema: z.core.$ZodType, value: unknown, path: string, problems: Problem[]): unknown {
  if (schema instanceof z.ZodOptional) return allowed(schema.unwrap(), value, path, problems);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    return value.map((item, index) => allowed(schema.element, item, `${path}[${index}]`, problems));
  }
  if (!(schema instanceof z.ZodObject) || !isMapping(value)) return value;
  const keys = Object.keys(schema.shape);
  const entries = Object.entries(value).flatMap(([spelling, item]) => {
    const key = camelCase(spelling);
    if (keys.includes(key)) return [[spelling, allowed(schema.shape[key], item, pathTo(path, key), problems)]];
    if (problems.length >= MAX_PROBLEMS) return [];
    const near = nearest(key, keys);
    const advice = near ? `Did you mean "${near}"?` : `Remove it, or use one of: ${keys.join(", ")}.`;
    problems.push({ path: pathTo(path, spelling), message: `is not a key of a spec that comes over HTTP. ${advice}` });
    return [];
  });
  return Object.fromEntries(entries);
}

/** Other values would have the service connect to, or trust, a machine of the caller's choice. */
function operatorsSettings(spec: TenantSpec, env: Environment, stored?: TenantSpec): Problem[] {
  const own = readTls({ wildcard: false }, new Reader(process.cwd(), env));
  const directories = [...Object.values(LETS_ENCRYPT), own.acmeDirectory, stored?.tls.acmeDirectory];
  const rules: [path: string, value: unknown, allowed: unknown[], rule: string][] = [
    ["dns", spec.dns, ["cloudflare", stored?.dns], "cloudflare"],
    ["enrollment", spec.enrollment, ["off", stored?.enrollment], "off"],
    ["tls.acmeDirectory", spec.tls.acmeDirectory, directories, "production or staging"],
    ["tls.trustedCa", spec.tls.trustedCa, [own.trustedCa, stored?.tls.trustedCa], "left out"],
  ];
  return rules
    .filter(([, value, allowed]) => !allowed.includes(value))
    .map(([path, , , rule]) => ({
      path,
      message: `must be ${rule} in a spec that comes over HTTP, unless the tenant or the service has that value already.`,
    }));
}

/**
 * @param stored The spec that this one replaces. A mask keeps the secret that it has at the same place.
 * @throws InputError with every problem found.
 */
export function readRemoteRequest(
  body: unknown,
  env: Environment,
  keyOptional: boolean,
  stored?: TenantSpec,
): SpecRequest {
  const problems: Problem[] = [];
  const sent = allowed(remoteSpec, body, "", problems);
  try {
    // The operator's DNS token would be stored on a server that the caller controls.
    const options = { env: { ...env, CF_API_TOKEN: undefined }, keyOptional, files: false };
    const request = parseRequest(stored ? unmask(sent, stored) : sent, options);
    const { spec } = request;
    problems.push(...operatorsSettings(spec, env, stored), ...(stored ? exposedSecrets(sent, stored, spec) : []));
    // Rendering takes time that a request should spend only where a mistake is likely. The run checks the rest.
    if (spec.servers.some(({ cloudInit }) => cloudInit.overlay)) checkUserData(spec);
    if (problems.length === 0) return request;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    problems.push(...error.problems.slice(0, MAX_PROBLEMS));
  }
  throw new InputError(problems.slice(0, 2 * MAX_PROBLEMS));
}

export function readRemoteSpec(...args: Parameters<typeof readRemoteRequest>): TenantSpec {
  return readRemoteRequest(...args).spec;
}
