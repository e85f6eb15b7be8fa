import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, expect, it } from "vitest";
import type { BakeResult } from "../../tenants/bake/types";
import { describeLab, lab, waitFor } from "../support/lab";
import {
  HIVEFORGE,
  NOTHING,
  destroy,
  healthy,
  hiveforge,
  hiveforgeJson,
  inClouds,
  onGuest,
  specFile,
} from "../support/tenants";

const SERVER = { cloud: "hetzner", role: "app" };

/** Signals a bake once its builder is at work. Gives how it ended, and the start of its builder's name. */
async function cutShort(signal: NodeJS.Signals) {
  const [file = "", ...args] = lab().command([...HIVEFORGE, "bake", specFile({ name: "Cut", servers: [SERVER] })]);
  const child = spawn(file, args, { env: lab().env, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  let progress = "";
  child.stderr.on("data", (text) => (progress += text));
  await waitFor("the builder's phase", 180, () => progress.includes("builder: bake started"));
  child.kill(signal);
  const [code] = await closed;
  return { code, builder: /instance hf-(hiveforge-bake-\w+)-/.exec(progress)![1]! };
}

describeLab("a snapshot of Debian 13 baked on Hetzner", () => {
  let image: string;
  let forgotten: string;
  afterAll(async () => {
    for (const slug of ["twin-a", "twin-b"]) await destroy(slug);
    await hiveforge(["bake", "--delete", image]);
  });

  it("leaves no builder after an interrupt, and one that sweep finds after a kill", async () => {
    const interrupted = await cutShort("SIGINT");
    expect(interrupted.code).toBe(1);
    expect(await inClouds(interrupted.builder)).toEqual(NOTHING);

    forgotten = (await cutShort("SIGKILL")).builder;
    const { orphans } = (await hiveforgeJson<{ orphans: { kind: string; label: string }[] }>(["sweep"])).result;
    expect(orphans.filter(({ label }) => label.includes(forgotten)).map(({ kind }) => kind)).toEqual([
      "instance",
      "firewall",
      "key",
    ]);
  });

  it("is made by a bake that first deletes the forgotten builder", async () => {
    const spec = specFile({ name: "Twin", servers: [{ ...SERVER, image: "debian-13" }] });
    const { code, result, stderr } = await hiveforgeJson<BakeResult>(["bake", spec]);
    expect(code, stderr).toBe(0);
    image = result.images[0]!.image;
    expect(await inClouds(forgotten)).toEqual(NOTHING);
  });

  it("gives two tenants nothing in common that tells machines apart, and they outlive it", async () => {
    const twins = Object.entries({ "Twin A": "fsn1", "Twin B": "hel1" }).map(async ([name, region]) => {
      const { address } = (await healthy({ name, servers: [{ ...SERVER, region, image: Number(image) }] })).servers[0]!;
      expect(await onGuest(address!, `grep -c "left to hiveforge's phases" /var/log/cloud-init-output.log`)).toBe("3");
      const script = "cat /etc/machine-id; cut -d ' ' -f 2 /etc/ssh/ssh_host_*.pub; docker info --format '{{.ID}}'";
      return (await onGuest(address!, script)).split("\n");
    });
    const identities = (await Promise.all(twins)).flat();
    expect(identities).toHaveLength(6);
    expect(new Set(identities).size).toBe(identities.length);

    expect((await hiveforge(["bake", "--delete", image])).code).toBe(0);
    const check = await hiveforge(["check", "twin-a"]);
    expect(check.code, check.stdout + check.stderr).toBe(0);
    const refused = await hiveforge(["up", specFile({ name: "Twin C", servers: [{ ...SERVER, image }] })]);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining(`has no image "${image}"`) });
  });
});
