import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { CheckResult } from "../../tenants/check";
import type { Credentials } from "../../tenants/types";
import { installAnsible } from "../support/days";
import { lab, run } from "../support/lab";
import { fromPeer, hiveforge, hiveforgeJson, onGuest, scratch } from "../support/tenants";

/** A command that has to succeed. */
export async function succeeds(args: string[]) {
  const outcome = await hiveforge(args);
  expect(outcome.code, outcome.stdout + outcome.stderr).toBe(0);
  return outcome;
}

export const check = (slug: string) => hiveforgeJson<CheckResult>(["check", slug]);

export async function expectClean(slug: string) {
  const { code, result } = await check(slug);
  expect({ code, findings: result.findings }).toEqual({ code: 0, findings: [] });
  return result;
}

export const credentials = async (slug: string) =>
  (await hiveforgeJson<Required<Credentials>>(["credentials", slug])).result;

export async function registryAnswers({ host, user, password }: Required<Credentials>["registry"]) {
  const login = `${user}:${password}`;
  return (await fromPeer("-o", "/dev/null", "-w", "%{http_code}", "-u", login, `https://${host}/v2/`)).stdout;
}

/** Somebody's own machine, with WireGuard's tools on it. */
export async function newLaptop() {
  const setup = "apt-get -qq update && apt-get -qq install --no-install-recommends wireguard-tools";
  const { ipv4 } = await lab().createMachine({ hostname: "laptop", setup });
  return {
    address: ipv4,
    connect: (config: string) =>
      onGuest(
        ipv4,
        `(umask 077; base64 -d <<<${Buffer.from(config).toString("base64")} >/etc/wireguard/wg0.conf)
         systemctl restart wg-quick@wg0`,
      ),
    lastHandshake: async () => Number(await onGuest(ipv4, "wg show wg0 latest-handshakes | cut -f 2")),
    /** Whether the server's sshd greets it through the tunnel. */
    reachesServer: async () =>
      (await onGuest(ipv4, "timeout 7 bash -c 'head -c 4 </dev/tcp/10.13.13.1/22' || :")) === "SSH-",
  };
}

export function ansiblePing(inventory: string, pattern: string, key: string, env: Record<string, string> = {}) {
  installAnsible();
  const folder = scratch();
  writeFileSync(join(folder, "hosts.yaml"), inventory);
  return run(["ansible", pattern, "-i", "hosts.yaml", "--private-key", key, "-m", "ping"], {
    cwd: folder,
    env: { HOME: folder, LC_ALL: "C.UTF-8", ANSIBLE_SSH_ARGS: "-o ControlMaster=no", ...env },
  });
}
