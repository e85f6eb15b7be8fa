import { beforeAll, expect, it } from "vitest";
import { describePostgres } from "../../support/postgres";
import { ACME, changes, previewWorld } from "./support";

// Each test carries on from the one before.
describePostgres("a preview of a tenant in PostgreSQL", (newDatabase) => {
  const { world, reviewer, file, preview, up } = previewWorld();
  beforeAll(async () => {
    Object.assign(world.env, { HIVEFORGE_DATABASE_URL: (await newDatabase()).url });
    await up(file("acme.yaml", ACME));
  });

  it("finds no change, in a tenant that has its installation's tag", async () => {
    const swept = JSON.parse((await world.hiveforge(["sweep", "--json"])).stdout);
    expect(swept).toMatchObject({ installations: [expect.any(String)], orphans: [] });
    expect((await preview("acme.yaml")).previews).toMatchObject([{ status: "unchanged", error: null }]);
  });

  it("warns of a removed server and the name that leaves it, and of a deleted file", async () => {
    const fewer = file("fewer.yaml", { ...ACME, servers: [ACME.servers[1]] });
    const [shown] = (await preview(fewer)).previews;
    expect(shown).toMatchObject({
      status: "update",
      dangers: [
        { kind: "removed", server: "a" },
        { kind: "moved", message: expect.stringContaining("vpn.acme.ctfhive.test moves") },
      ],
      cost: { change: [{ amount: -24, currency: "USD" }] },
    });
    expect(changes(shown!)).toContain("delete instance a");

    const { code, stdout } = await world.hiveforge(["preview", "--removed", "acme.yaml"], reviewer);
    expect(code).toBe(0);
    expect(stdout).toContain("- delete hetzner instance b");
    expect(stdout).toContain("Monthly cost: -4.50 EUR, -24.00 USD");
    expect(stdout).toMatch(/DATA LOSS in acme: .* these servers: (a, b|b, a)\.\n$/);
  });

  it("refuses a name that is taken, and tells a wrong passphrase from a new tenant", async () => {
    const { previews } = await preview(file("rival.yaml", { ...ACME, name: "ACME!" }));
    expect(previews).toMatchObject([
      { status: "refused", refusals: [{ message: expect.stringContaining("is held by") }], phases: [] },
    ]);
    const locked = await world.hiveforge(["preview", "acme.yaml"], {
      ...reviewer,
      PULUMI_CONFIG_PASSPHRASE: "another",
    });
    expect(locked).toMatchObject({ code: 2, stdout: expect.stringContaining("does not open the stack") });
  });

  it("shows the loss of a protected server, and of its tenant, as refused", async () => {
    await up(file("acme.yaml", { ...ACME, protect: true }));
    const refusal = { status: "refused", refusals: [{ message: expect.stringContaining("protect: false") }] };
    expect((await preview("fewer.yaml")).previews).toMatchObject([
      { ...refusal, dangers: [{ kind: "removed" }, { kind: "moved" }] },
    ]);
    expect((await preview("--removed", "acme.yaml")).previews).toMatchObject([
      { ...refusal, dangers: [{ kind: "destroyed" }] },
    ]);
  });
});
