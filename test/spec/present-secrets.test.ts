import { expect, it } from "vitest";
import { parseEnvFile } from "../../spec/compose/env-file";
import type { AppSpec } from "../../spec/types";
import { planRollback } from "../../tenants/releases";

const compose = (secretFile = "./db.txt") => ({
  services: { web: { image: "web:${TAG}", env_file: "app.env", secrets: ["db"] } },
  secrets: { db: { file: secretFile } },
});
const appOf = (files: object, more: object = {}) =>
  ({ compose: compose(), env: {}, secretEnv: {}, files, ...more }) as unknown as AppSpec;
const history = (...apps: AppSpec[]) => apps.map((app, index) => ({ number: apps.length - index, images: {}, app }));
const back = (old: AppSpec, now: AppSpec, oldSecrets = false) =>
  planRollback("shop", history(now, old), undefined, { oldSecrets });

it("keeps a replaced secret in .env, an env file and a Compose secret's file, and takes the rest back", () => {
  const filesOf = (tag: string, secret: string, mode: string) => ({
    "./.env": `TAG=${tag}\nDB_PASSWORD=${secret} # the database's\n`,
    "./app.env": `MODE=${mode}\nexport API_KEY="${secret}\n2"\nTOKEN_TTL=${mode.length}\nURL=pg://u:${secret}@db\n`,
    "./db.txt": `${secret}\n`,
    "./site.conf": mode,
  });
  const [oldTag, newTag] = ["a1b2c3d4e5f6a7b8c9d0", "0d9c8b7a6f5e4d3c2b1a"];
  const [old, now] = [appOf(filesOf(oldTag, "leaked", "good")), appOf(filesOf(newTag, "fresh", "bad"))];
  const { app, keptSecrets } = back(old, now);
  expect(app.files).toEqual(filesOf(oldTag, "fresh", "good"));
  expect(keptSecrets).toEqual(["API_KEY in ./app.env", "URL in ./app.env", "DB_PASSWORD in ./.env", "./db.txt"]);
  expect(back(old, now, true)).toMatchObject({ app: old, keptSecrets: [] });
});

it("keeps a replaced secret in any other mounted file, and takes that file's settings back", () => {
  const filesOf = (secret: string, mode: string) => ({
    "./app.env": "",
    "./db.txt": "same",
    "./conf/app.yaml": `mode: ${mode}\r\ndb:\r\n  password: "${secret}-one"\r\nmail:\r\n  password: ${secret}-two\r\n`,
    "./conf/redis.conf": `requirepass ${secret}-$&-redis\nreplicaof redis://u:${secret}-url@${mode}\n`,
    "./settings.py": `SECRET_KEY = '${secret}-quoted'\ntoken = request.${mode}_token\n`,
    "./htpasswd": `admin:${secret}`,
    "./tls/site.pem": `-----BEGIN PRIVATE KEY-----\n${secret}`,
    "./tls/site.crt": `-----BEGIN CERTIFICATE-----\n${secret}`,
    "./static/password.html": mode,
  });
  const [old, now] = [appOf(filesOf("leaked", "good")), appOf(filesOf("fresh", "bad"))];
  const { app, keptSecrets } = back(old, now);
  expect(app.files).toEqual(filesOf("fresh", "good"));
  expect(keptSecrets).toEqual(Object.keys(filesOf("", "")).slice(2, -1));
  expect(back(old, now, true).app).toEqual(old);
});

it("takes back an address whose password is the same, and a variable that only uses a secret", () => {
  const filesOf = (host: string, pass: string) => ({
    "./app.env": `PASS=${pass}\nA=pg://u:same-one@${host}\nB=pg://u:\${PASS}@${host}\n`,
  });
  expect(back(appOf(filesOf("db", "leaked")), appOf(filesOf("typo", "fresh"))).app.files).toEqual(
    filesOf("db", "fresh"),
  );
});

it("follows a secret that has moved", () => {
  const fresh = `a "b" $c \\ 'd'\ne`;
  const old = appOf({ "./app.env": "DB_PASSWORD=leaked\n", "./db.txt": "leaked" }, { secretEnv: { KEY: "leaked" } });
  const moved = { compose: compose("./new.txt"), secretEnv: { DB_PASSWORD: fresh } };
  const { app } = back(old, appOf({ "./app.env": "KEY=fresh\n", "./new.txt": "fresh" }, moved));
  expect(parseEnvFile(`${app.files?.["./app.env"]}`, () => undefined).entries.get("DB_PASSWORD")).toEqual({
    value: fresh,
  });
  expect([app.files?.["./db.txt"], app.secretEnv]).toEqual(["fresh", { KEY: "fresh" }]);
});

it("refuses a rollback that only a secret calls for, but not one that is run a second time", () => {
  const of = (mode: string, pass: string) => appOf({ "./app.env": `MODE=${mode}\r\nDB_PASS=${pass}\r\n` });
  expect(() => back(of("a", "leaked"), of("a", "fresh"))).toThrow(/only in the secret DB_PASS in .\/app.env/);
  const [old, bad] = [of("a", "leaked"), of("b", "fresh")];
  const { app } = back(old, bad);
  expect(planRollback("shop", history(app, bad, old), undefined, { to: 1 }).app).toEqual(app);
});
