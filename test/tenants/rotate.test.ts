import { expect, it } from "vitest";
import { type RotatableSecret, rotateSecret, whyNotRotatable } from "../../tenants/rotate";
import { newSecret } from "../../tenants/stack/edits";
import { workspace } from "../cli/support";
import { specOf, storedTenant } from "./operation-support";

it.each([
  [{ registryPassword: "a given password" }, "registryPassword", "Edit `registryPassword`"],
  [{ serverSecret: "a given server secret" }, "serverSecret", "Edit `serverSecret`"],
  [{ servers: [{ role: "app" }] }, "registryPassword", "runs no registry"],
  [{ servers: [{ role: "edge" }] }, "appSecretKey", "runs no app"],
  [{ app: { image: "example/app:1", port: 80 } }, "adminPassword", "an app of its own"],
] as const)("with %j, a new %s would change nothing", (input, secret, reason) => {
  expect(whyNotRotatable(specOf(input), secret)).toContain(reason);
  expect(whyNotRotatable(specOf(), secret)).toBeUndefined();
});

it("makes a value of the generated length, whatever a restore has put in its place", () => {
  const { state } = storedTenant();
  expect(state.keyring?.secrets.serverSecret).not.toHaveLength(48);
  expect(newSecret(state, "serverSecret")).toMatch(/^[A-Za-z0-9]{48}$/);
});

it("names the secrets that there are", async () => {
  await expect(rotateSecret("acme", "root" as RotatableSecret, storedTenant())).rejects.toThrow(
    "one of: server-secret",
  );
});

it("changes no team's flags without a yes", async () => {
  const { run } = workspace();
  const rotate = ["rotate", "acme", "server-secret"];
  expect(await run(rotate)).toMatchObject({ code: 2, err: expect.stringContaining("--yes") });
  expect(await run(rotate, { typed: "y\n" })).toMatchObject({ code: 2, err: expect.stringContaining("Nothing was") });
  expect((await run(rotate, { typed: "acme\n" })).err).toContain('There is no tenant "acme"');
});
