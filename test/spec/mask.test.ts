import { expect, it } from "vitest";
import { maskSpec, secretsOf } from "../../spec/mask";
import { parse, PRIVATE_KEY, problems, write } from "./helpers";

const spec = parse({
  serverSecret: "the-server-secret",
  registryPassword: "the-registry-password",
  servers: [{ ssh: { host: "box", password: "the-ssh-password", privateKey: PRIVATE_KEY } }],
  app: {
    env: { URL: "db://app:the-db-password@db", COUNT: "7" },
    secretEnv: { DB: "the-db-password", PIN: "7", EMPTY: "" },
  },
  tls: { cloudflareToken: "the-token" },
});

it("lists every secret", () => {
  expect(secretsOf(spec).sort()).toEqual([
    PRIVATE_KEY,
    "7",
    "the-db-password",
    "the-registry-password",
    "the-server-secret",
    "the-ssh-password",
    "the-token",
  ]);
});

it("masks them in a copy, also where the user repeats one", () => {
  const masked = maskSpec(spec);
  expect(JSON.stringify(masked)).not.toMatch(/the-|PRIVATE/);
  expect(masked.app).toMatchObject({
    env: { URL: "db://app:[redacted]@db", COUNT: "7" },
    secretEnv: { PIN: "[redacted]" },
  });
  expect(spec.app.env.URL).toBe("db://app:the-db-password@db");
});

it("leaves a spec without secrets as it is", () => {
  expect(maskSpec(parse())).toStrictEqual(parse());
});

it("refuses each mask that it shows, by its key", () => {
  const paths = problems(maskSpec(spec)).map((problem) => /^(\S+): holds \[redacted\]/.exec(problem)?.[1] ?? problem);
  expect(paths.sort()).toEqual([
    ...["app.env.URL", "app.secretEnv.DB", "app.secretEnv.EMPTY", "app.secretEnv.PIN", "registryPassword"],
    ...["serverSecret", "servers[0].ssh.password", "servers[0].ssh.privateKey", "tls.cloudflareToken"],
  ]);
});

it("refuses a mask in a compose file or an overlay, and one without quotes", () => {
  const compose = write("masked.yml", "services: {web: {image: a, ports: ['8000:80'], command: [x, 'p=[redacted]']}}");
  const servers = [{ cloudInit: { overlay: { runcmd: ["echo [redacted]"] } } }];
  expect(problems({ registryPassword: ["redacted"], servers, app: { compose } })).toEqual(
    ["registryPassword", "servers[0].cloudInit.overlay.runcmd[0]", "app.compose.services.web.command[1]"].map((path) =>
      expect.stringContaining(`${path}: holds [redacted]`),
    ),
  );
});

it("still applies a stored spec that has the mask as a password", () => {
  const stored = { registryPassword: "[redacted]", app: { secretEnv: { DB: "[redacted]" } } };
  expect(parse(stored, { accepted: true })).toMatchObject(stored);
});
