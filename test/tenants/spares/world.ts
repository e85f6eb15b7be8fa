import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Spare } from "../../../tenants/spares/types";
import { startEngineWorld } from "../../support/engine-world";

export const LINODE = { role: "vpn", cloud: "linode", region: "us-east" };
export const HETZNER = { role: "vpn", cloud: "hetzner", region: "fsn1" };

/** The engine's world, with the scripts that its servers were sent. */
export async function startSpareWorld(settings: Record<string, string | undefined> = {}) {
  const world = await startEngineWorld();
  const env = { ...world.env, ...settings };
  const scripts: { phase: string; text: string; key: string }[] = [];
  world.ssh.onScript = (text, key) => scripts.push({ phase: /# hiveforge: ([a-z -]+) \(/.exec(text)![1]!, text, key });

  async function json(args: string[], changes = {}) {
    const { code, stdout, stderr } = await world.hiveforge([...args, "--json"], { ...settings, ...changes });
    return { code, result: stdout && JSON.parse(stdout), said: stderr + stdout };
  }
  async function ok(...args: string[]) {
    const { code, result, said } = await json(args);
    expect(code, said).toBe(0);
    return result;
  }
  async function api(cloud: "linode" | "hetzner", path: string, method = "GET", body?: object) {
    const [base, token] =
      cloud === "linode" ? [`${env.LINODE_URL}/v4`, env.LINODE_TOKEN] : [env.HCLOUD_ENDPOINT, env.HCLOUD_TOKEN];
    const headers = { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) };
    const reply = await fetch(`${base}/${path}`, { method, headers, body: JSON.stringify(body) });
    expect(reply.ok).toBe(true);
    return reply.json();
  }
  const write = (name: string, rest: object = {}) => {
    writeFileSync(
      join(world.folder, `${name}.json`),
      JSON.stringify(world.tenant({ name, servers: [LINODE], ...rest })),
    );
    return `${name}.json`;
  };

  return {
    ...world,
    ...{ env, scripts, json, ok, api, write },
    fill: (count: number, rest: object = {}) => ok("spares", "fill", write("pool", rest), "--count", `${count}`),
    spares: async (): Promise<Spare[]> => (await ok("spares", "list")).spares,
    /** All that the two clouds list, as far as it does not differ from one server to the next. */
    async inClouds() {
      const linode = ["linode/instances", "networking/firewalls"].map(async (path) => (await api("linode", path)).data);
      const hetzner = ["servers", "firewalls", "ssh_keys"].map(async (path) => (await api("hetzner", path))[path]);
      return (await Promise.all([...linode, ...hetzner])).flat().map(({ label, name, tags, labels, rules }) => ({
        name: (label ?? name) as string,
        marks: JSON.stringify([...(tags ?? Object.entries(labels))].sort()).replace(/[0-9a-f]{16}/g, "ID"),
        rules,
      }));
    },
  };
}

export type SpareWorld = Awaited<ReturnType<typeof startSpareWorld>>;
