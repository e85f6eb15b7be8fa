import { randomBytes } from "node:crypto";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, it } from "vitest";
import { keyPairFromSeed } from "../../core/key-pair";
import { contentsOf } from "../../engine/checkpoint";
import { TenantState } from "../../tenants/stack/state";
import { describeLab, lab } from "../support/lab";
import { plainPulumi } from "../support/pulumi";
import { filesUnder, placesHolding, seedsOf } from "../support/secrets";
import { destroy, hiveforge, onGuest, specFile } from "../support/tenants";

const SLUG = "quiet";
const GIVEN = {
  serverSecret: 'a server "secret" with % and /',
  registryPassword: "the registry's own pa$$word",
  app: { secretEnv: { API_KEY: "an app's key, 100% secret" } },
};

describe("the search for secrets", () => {
  const secret = Buffer.from(GIVEN.serverSecret);

  it("finds a value in every encoding", () => {
    const places = {
      json: JSON.stringify(JSON.stringify({ secret: `${secret}` })),
      base64: Buffer.from(`x=${secret}`).toString("base64"),
      twice: Buffer.from(Buffer.from(`x${secret}`).toString("base64url")).toString("base64"),
      hex: `f${secret.toString("hex")}`,
      url: encodeURIComponent(`${secret}`),
    };
    expect(placesHolding([secret], { ...places, clean: "a server, and no secret" })).toEqual(Object.keys(places));
  });

  it("finds the seed of a key", () => {
    const seed = randomBytes(32);
    const forms = [seed.toString("base64"), seed.toString("hex")];
    expect(seedsOf(keyPairFromSeed(seed).publicKey, { stack: JSON.stringify(forms) })).toEqual(forms);
  });
});

describeLab("a tenant's secrets", () => {
  afterAll(() => destroy(SLUG));

  it("are in no file of the backend and in no output, and nothing there gives its key", async () => {
    const stack = plainPulumi(SLUG);
    const file = specFile({ name: "Quiet", ...GIVEN, servers: [{}, { role: "vpn", cloud: "hetzner" }] });
    const places: Record<string, string> = {};
    const printed = async (...args: string[]) => {
      const { code, stdout, stderr } = await hiveforge(args);
      expect(code, stdout + stderr).toBe(0);
      places[`${Object.keys(places).length}: ${args.join(" ")}`] = stdout + stderr;
    };
    const stored = async () =>
      new TenantState(contentsOf(JSON.parse((await stack.attempt(["stack", "export", "--show-secrets"])).stdout)));

    await printed("preview", file);
    await printed("up", file, "--json");
    const first = await stored();
    await printed("rotate", SLUG, "ssh-key", "--json");
    await printed("preview", specFile({ name: "Quiet", servers: [{}, { role: "vpn", cloud: "hetzner" }] }));
    for (const command of [["status"], ["check"], ["audit", "show"]]) await printed(...command, SLUG, "--json");
    await stack.pulumi("config", "refresh", "--force");
    for (const args of ["stack --show-ids", "stack export", "stack output --json", "stack history --json", "config"]) {
      places[args] = await stack.pulumi(...args.split(" "));
    }
    places.refresh = await stack.pulumi("refresh", "--yes", "--diff");
    places.preview = await stack.pulumi("preview", "--json", "--show-sames");
    places.destroy = await stack.pulumi("destroy", "--preview-only", "--diff");
    const backend = filesUnder(fileURLToPath(lab().env.PULUMI_BACKEND_URL!));
    expect(Object.keys(backend).join()).toMatch(new RegExp(`history/hiveforge/${SLUG}/`));
    // The backend is shared with other tests' tenants.
    for (const [path, text] of Object.entries(backend)) if (path.includes(SLUG)) places[path] = text;
    const last = await stored();
    places.userData = await onGuest(last.address("all-in-one")!, "cat /var/lib/cloud/instance/user-data.txt");

    const { LINODE_TOKEN, HCLOUD_TOKEN, CLOUDFLARE_API_TOKEN } = lab().env;
    const values = [first, last].flatMap((state) => [
      ...state.resources.flatMap(({ type, outputs }) => (type.endsWith(":RandomPassword") ? `${outputs!.result}` : [])),
      ...state.keyring!.values,
      Buffer.from(state.seed!, "base64"),
      state.keyring!.digestKey,
    ]);
    expect(values).toEqual(
      expect.arrayContaining([GIVEN.serverSecret, GIVEN.registryPassword, GIVEN.app.secretEnv.API_KEY]),
    );
    expect(placesHolding([...values, LINODE_TOKEN!, HCLOUD_TOKEN!, CLOUDFLARE_API_TOKEN!], places)).toEqual([]);

    const keys = [first, last].map((state) => state.keyring!.sshKey.publicKey);
    expect(await onGuest(last.address("vpn")!, "cat /home/ops/.ssh/authorized_keys")).toContain(keys[1]);
    expect(keys.map((key) => seedsOf(key, places))).toEqual([[], []]);
  });
});
