import { expect, it } from "vitest";
import { type RotatableSecret, rotateSecret } from "../../tenants/rotate";
import { planRotation, readSecrets, whyNotRotatable } from "../../tenants/rotation/plan";
import { newSecret } from "../../tenants/stack/edits";
import { workspace } from "../cli/support";
import { specOf, storedTenant } from "./operation-support";

it.each([
  [{ registryPassword: "a given password" }, "registry-password", "Edit `registryPassword`"],
  [{ serverSecret: "a given server secret" }, "server-secret", "Edit `serverSecret`"],
  [{ servers: [{ role: "app" }] }, "registry-password", "runs no registry"],
  [{ servers: [{ role: "edge" }] }, "app-secret-key", "runs no app"],
  [{ app: { image: "example/app:1", port: 80 } }, "admin-password", "an app of its own"],
  [{ servers: [{ role: "app" }] }, "vpn-key", "runs no vpn"],
] as const)("with %j, a new %s would change nothing", (input, secret, reason) => {
  expect(whyNotRotatable(specOf(input), secret)).toContain(reason);
  expect(whyNotRotatable(specOf(), secret)).toBeUndefined();
});

it("passes over what a tenant does not use, and names what its spec gives", () => {
  const spec = specOf({ servers: [{ role: "app" }], serverSecret: "a given server secret" });
  expect(planRotation(spec, readSecrets("all", "secret"))).toEqual({
    rotated: ["app-secret-key", "admin-password", "ssh-key"],
    kept: [{ secret: "server-secret", reason: expect.stringContaining("Edit `serverSecret`") }],
  });
  expect(readSecrets(["VPN-key, ssh-key", "ssh-key"], "secret")).toEqual(["ssh-key", "vpn-key"]);
  expect(() => readSecrets([], "secret")).toThrow("one of");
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
  expect(await run(["rotate", "acme", "all"])).toMatchObject({ code: 2, err: expect.stringContaining("--yes") });
  expect(await run(rotate, { typed: "y\n" })).toMatchObject({ code: 2, err: expect.stringContaining("Nothing was") });
  expect((await run(rotate, { typed: "acme\n" })).err).toContain('There is no tenant "acme"');
});
