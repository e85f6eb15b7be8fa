import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readRemoteRequest } from "../../control-plane/fleet/intake";
import { maskSpec } from "../../spec/mask";
import type { TenantSpec } from "../../spec/types";
import { CA, KEY, SEEDED, parse, problemsOf, wireguardKey } from "../spec/helpers";

const shown = (spec: TenantSpec): TenantSpec => JSON.parse(JSON.stringify(maskSpec(spec)));
const put = (body: unknown, stored?: TenantSpec, env = {}) => readRemoteRequest(body, env, true, stored).spec;
const refusedKeys = (...request: Parameters<typeof put>) =>
  problemsOf(() => put(...request)).map((problem) => problem.split(":")[0]);

const some = <T extends object>(model: { [Key in keyof T]: fc.Arbitrary<T[Key]> }) =>
  fc.record(model, { requiredKeys: [] });
const oneOf = fc.constantFrom;

const SECRETS = ["the-first-long-secret", "the-first-long-secret-and-more", "redacted", "$&$1 'q' \"é\"", "7", ""];
const value = fc
  .array(fc.oneof(oneOf(...SECRETS), fc.string({ unit: "grapheme", maxLength: 3 })), { maxLength: 3 })
  .map((parts) => parts.join("").replaceAll("\0", ""));
const variables = (...names: string[]) => fc.dictionary(oneOf(...names), fc.oneof(oneOf(...SECRETS), value));
const service = some({
  environment: fc.oneof(variables("a_b", "aB"), fc.array(value)),
  command: fc.array(value),
  "x-data": fc.array(some({ deep: fc.array(value), flag: fc.boolean(), none: oneOf(null) })),
});
const server = some({
  cloud: oneOf("linode", "hetzner"),
  region: oneOf("eu-west", "hel1"),
  openPorts: fc.subarray([1337, "30000:30100/udp", "1338"]),
  cloudInit: some({ firewall: oneOf("web", "db"), overlay: oneOf<unknown>({ packages: ["jq"] }, "timezone: UTC") }),
});

/** Any spec that a control plane can hold, those of its templates included. */
const specs = fc
  .tuple(
    some({
      name: oneOf("Café  Zürich", "007", "[redacted]"),
      tier: oneOf("solo", "pro"),
      adminEmail: oneOf("a+b@münchen.example"),
      authorizedKey: oneOf<unknown>([], KEY),
      serverSecret: oneOf(...SECRETS.slice(0, 2)),
      registryPassword: oneOf(...SECRETS.slice(0, 4)),
      servers: fc
        .array(server, { minLength: 1, maxLength: 3 })
        .map((all) => all.map((each, n) => ({ ...each, label: `s${n}` }))),
      tls: some({
        cloudflareToken: oneOf(SECRETS[0]),
        acmeDirectory: oneOf("staging", "production", "https://ca.test/dir"),
        trustedCa: oneOf(CA),
      }),
      dns: oneOf("manual", "cloudflare"),
      vpn: oneOf({ peers: [{ name: "laptop", publicKey: wireguardKey("laptop") }] }),
      protect: fc.boolean(),
      expiresAt: oneOf("2020-01-01", "4 March 2031"),
      enrollment: oneOf("off", "required"),
    }),
    some({
      env: variables("A_b", "aB", "constructor"),
      secretEnv: variables("S", "t_u"),
      healthPath: oneOf("/up"),
      vpnAccess: oneOf(false),
    }),
    fc.oneof(
      oneOf<object>({}, { image: "nginx", port: 80 }),
      service.map((web) => ({ compose: { services: { web: { ...web, image: "nginx", ports: ["8000:80"] } } } })),
    ),
  )
  .map(([keys, app, kind]) => parse({ ...keys, app: { ...app, ...kind } }, { keyOptional: true }));

describe("a spec that was shown", () => {
  it("comes back as it was, apart from what was edited", () => {
    const property = fc.property(specs, (spec) => {
      expect(put({ ...shown(spec), sshPort: 2222 }, spec)).toEqual({ ...spec, sshPort: 2222 });
    });
    fc.assert(property, { ...SEEDED, numRuns: 80 });
  });

  it("can be ordered again under the service's own CA", () => {
    const env = { HIVEFORGE_ACME_DIRECTORY: "https://ca.test/dir", HIVEFORGE_TRUSTED_CA: CA };
    const spec = parse({}, { env });
    expect(put(shown(spec), undefined, env)).toEqual(spec);
    expect(refusedKeys(shown(spec), parse())).toEqual(["tls.acmeDirectory", "tls.trustedCa"]);
  });

  const [DB, API] = ["the-db-password", "the-api-password"];
  const appWith = (command: string[], more = {}) => ({
    secretEnv: { DB, API },
    compose: { services: { web: { image: "nginx", ports: ["8000:80"], command } } },
    ...more,
  });
  const edited = (spec: TenantSpec, app: object) => ({ ...shown(spec), app: { ...shown(spec).app, ...app } });

  it("keeps a secret under either spelling of its key, and in a value that is edited around it", () => {
    const spec = parse({ registryPassword: API, app: { secretEnv: { DB }, env: { URL: `db://${DB}@one` } } });
    const { registryPassword, ...rest } = edited(spec, { env: { URL: "db://[redacted]@two" } });
    expect(put({ ...rest, registry_password: registryPassword }, spec)).toMatchObject({
      registryPassword: API,
      app: { env: { URL: `db://${DB}@two` } },
    });
  });

  it("follows a list's item that has moved, and refuses one that could be either of two", () => {
    const spec = parse({ app: appWith([`db=${DB}`, "-a", API, "-b", DB]) });
    const sending = (...command: string[]) => edited(spec, { compose: appWith(command).compose });
    expect(put(sending("-v", "db=[redacted]"), spec).app).toMatchObject(appWith(["-v", `db=${DB}`]));
    expect(refusedKeys(sending("-b", "[redacted]"), spec)).toEqual(["app.compose.services.web.command[1]"]);
  });

  it("is refused for a mask under a new name, or for the repeat of a secret that changes", () => {
    const spec = parse({ app: { secretEnv: { DB }, env: { URL: `db://${DB}@one` } } });
    const renamed = edited(spec, { secretEnv: { DB: "[redacted]", NEW: "[redacted]" } });
    expect(refusedKeys(renamed, spec)).toEqual(["app.secretEnv.NEW"]);
    expect(refusedKeys(edited(spec, { secretEnv: { DB: API } }), spec)).toEqual(["app.env.URL"]);
  });

  it("needs a real password where the mask itself was once stored", () => {
    const spec = parse({ registryPassword: "[redacted]" }, { accepted: true });
    expect(refusedKeys(shown(spec), spec)).toEqual(["registryPassword"]);
    expect(put({ ...shown(spec), registryPassword: API }, spec).registryPassword).toBe(API);
  });
});
