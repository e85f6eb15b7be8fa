import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import type { TenantResult } from "../../tenants/types";
import { describeLab } from "../support/lab";
import {
  BASE,
  NOTHING,
  fromPeer,
  hiveforge,
  hiveforgeJson,
  inClouds,
  newKey,
  openPorts,
  scratch,
  sshFromPeer,
} from "../support/tenants";

describeLab("a tenant given by flags alone", () => {
  it("ends healthy on its own SSH port, proves the operator's key, and is torn down", async () => {
    const key = newKey();
    const log = join(scratch(), "audit.jsonl");
    const flags = {
      "--name": "By Flags",
      "--base-domain": `tenants.${BASE}`,
      "--authorized-key": `${key.path}.pub`,
      "--ssh-key": key.path,
      "--region": "eu-west",
      "--plan": "g6-standard-1",
      "--image": "linode/debian12",
      "--ssh-port": "2222",
      "--cap": "240",
      "--audit-log": log,
    };
    const words = ["up", ...Object.entries(flags).flat()];
    const first = await hiveforgeJson<TenantResult>(words);
    expect(first.result, first.stderr).toMatchObject({
      status: "ACTIVE",
      url: `https://by-flags.tenants.${BASE}`,
      audit: { path: log, ok: true },
    });
    const { address } = first.result.servers[0]!;
    expect((await inClouds("by-flags")).instances).toMatchObject([
      { region: "eu-west", type: "g6-standard-1", image: "linode/debian12" },
    ]);
    expect(await openPorts(address!, [22, 2222, 443])).toEqual([443, 2222]);
    expect((await sshFromPeer(`ops@${address}`, 2222, key.path, "true")).code).toBe(0);
    expect((await fromPeer("-f", first.result.url!)).code).toBe(0);

    const second = await hiveforgeJson([...words, "--destroy"]);
    expect({ code: second.code, status: second.result.status }).toEqual({ code: 0, status: "DESTROYED" });
    expect(await inClouds("by-flags")).toEqual(NOTHING);
    expect((await inClouds("tenants")).records).toEqual([]);
    expect(readFileSync(log, "utf8")).toContain('"kind":"destroy"');
    expect((await hiveforge(["audit", "verify", "by-flags"])).code).toBe(0);
  });
});
