import { createCipheriv, pbkdf2Sync, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { StackFiles } from "../../../engine/storage/files";
import { SECRET_SIGNATURE, TenantState } from "../../../tenants/stack/state";
import { newHome, writeStack } from "../../tenants/operation-support";

const secret = (ciphertext: string) => ({ [SECRET_SIGNATURE]: "1b47061264138c4ac30d75fd1eb44270", ciphertext });
const holding = (value: unknown) => [{ urn: "urn", type: "type", outputs: { value } }];

it("opens secrets, and those within them, with the passphrase and with no other", async () => {
  const [salt, nonce] = [randomBytes(8), randomBytes(12)];
  const cipher = createCipheriv("aes-256-gcm", pbkdf2Sync("sésame", salt, 1_000_000, 32, "sha256"), nonce);
  const text = JSON.stringify({ user: "ops", password: secret('"inner"') });
  const sealed = Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]);
  const home = newHome();
  writeFileSync(join(home, "passphrase"), "sésame\n");
  writeStack(home, "acme.json", {
    secrets_providers: { type: "passphrase", state: { salt: `v1:${salt.toString("base64")}:v1::` } },
    resources: holding(secret(`v1:${nonce.toString("base64")}:${sealed.toString("base64")}`)),
  });

  const opened = await new StackFiles({ HIVEFORGE_HOME: home }).read("hiveforge", "acme", true);
  expect(new TenantState(opened).resources).toEqual(holding({ user: "ops", password: "inner" }));
  const wrong = new StackFiles({ HIVEFORGE_HOME: home, PULUMI_CONFIG_PASSPHRASE: "another" });
  expect(await wrong.read("hiveforge", "acme", true)).toBeUndefined();
  expect((await wrong.read("hiveforge", "acme", false))?.deployment.resources).toHaveLength(1);
});

it("lists stacks, an empty one too, and passes over their backups", async () => {
  const home = newHome();
  for (const file of ["acme.2.json", "acme.2.json.bak", "acme.2.json.attrs"]) writeStack(home, file, undefined);
  const files = new StackFiles({ HIVEFORGE_HOME: home });
  expect(files.list()?.map(({ name }) => name)).toEqual(["organization/hiveforge/acme.2"]);
  expect(await files.read("hiveforge", "acme.2", true)).toEqual({ version: 3, deployment: {} });
});

it("leaves other backends, compressed stacks and other secrets providers to the engine", async () => {
  const home = newHome();
  writeStack(home, "kms.json", { secrets_providers: { type: "cloud" }, resources: holding(secret("v1:a:b")) });
  for (const file of ["acme.json", "acme.json.gz"]) writeStack(home, file, {});
  const files = new StackFiles({ HIVEFORGE_HOME: home });
  expect(files.list()).toBeUndefined();
  expect(await files.read("hiveforge", "acme", false)).toBeUndefined();
  expect(await files.read("hiveforge", "kms", true)).toBeUndefined();
  expect(new StackFiles({ PULUMI_BACKEND_URL: "s3://bucket" }).list()).toBeUndefined();
});
