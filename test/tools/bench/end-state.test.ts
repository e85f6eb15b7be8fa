import { describe, expect, it } from "vitest";
import { type EndState, comparable, differences } from "../../../tools/bench/speed/end-state";

function server(slug: string, random: string, edits: Record<string, string | undefined> = {}): EndState {
  const state = {
    "package caddy": "2.6.2 installed",
    "service docker.service": "running",
    [`file /etc/docker/certs.d/registry.${slug}.bench.test`]: "drwxr-xr-x 0:0\n",
    "file /etc/ssh/ssh_host_ed25519_key": `-rw------- 0:0\n${random}\n`,
    "file /opt/forge/app/.env": `-rw------- 0:0\nSITE_URL=https://${slug}.bench.test\nSECRET_KEY=${random}\nTIER=standard\n`,
    "file /etc/wireguard/wg0.conf": `-rw------- 0:0\nPrivateKey = ${random}=\nListenPort = 51820\n`,
    ...edits,
  };
  return comparable(JSON.parse(JSON.stringify(state)), slug);
}

const against = (edits: Record<string, string | undefined>) =>
  differences(server("bench-1", "aaa"), server("bench-2", "bbb", edits));

describe("the comparison of end states", () => {
  it("passes over a tenant's name, its generated secrets and hiveforge's markers", () => {
    expect(against({ "file /etc/forge/onboarded": "-rw-r--r-- 0:0\nabc\n" })).toEqual([]);
  });

  it("passes over the order of keys and the cloud's label, but not over a key more", () => {
    const state = (slug: string, digest: string, keys: string[]) =>
      server(slug, "aaa", {
        "file /etc/hosts": `-rw-r--r-- 0:0\n127.0.1.1\thf-${slug}-all-in-one-bench-test-${digest}\t${slug}-all-in-one\n`,
        "file /home/ops/.ssh/authorized_keys": [
          "-rw------- 1000:1000",
          ...keys.map((key) => `ssh-ed25519 ${key}`),
        ].join("\n"),
      });
    const reference = state("bench-1", "04c077596a", ["A hiveforge (hiveforge)", "B operator"]);
    const keys = ["B operator", "C hiveforge (hiveforge)"];
    expect(differences(reference, state("bench-2", "4f84974972", keys))).toEqual([]);
    expect(differences(reference, state("bench-2", "4f84974972", [...keys, "D stranger"]))).toHaveLength(1);
  });

  it("names what is missing, extra or in another state", () => {
    expect(against({ "package caddy": undefined, "package vim": "9", "service docker.service": "failed" })).toEqual([
      "package caddy is missing",
      "package vim is extra",
      'service docker.service has "failed" in place of "running"',
    ]);
  });

  it("still holds a key to its mode", () => {
    expect(against({ "file /etc/ssh/ssh_host_ed25519_key": "-rw-r--r-- 0:0\nbbb\n" })).toEqual([
      'file /etc/ssh/ssh_host_ed25519_key has "-rw-r--r-- 0:0" in place of "-rw------- 0:0"',
    ]);
  });

  it.each([
    ["an empty secret", "PrivateKey = \nListenPort = 51820\n"],
    ["a change beside a secret", "PrivateKey = bbb=\nListenPort = 1\n"],
    ["a file cut short", "PrivateKey = bbb="],
    ["a line more", "PrivateKey = bbb=\nListenPort = 51820\n\n[Peer]"],
  ])("sees %s", (_, text) => {
    expect(against({ "file /etc/wireguard/wg0.conf": `-rw------- 0:0\n${text}` })).toHaveLength(1);
  });
});
