import { describe, expect, it } from "vitest";
import { type EndState, comparable, differences, runsApp } from "../../../tools/bench/speed/end-state";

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

  it("passes over how a spare lays out its host names, but not over a name that it has kept", () => {
    const state = (lines: string) => server("bench-1", "aaa", { "file /etc/hosts": `-rw-r--r-- 0:0\n${lines}` });
    const built = state("127.0.1.1\tlabel\n127.0.1.1\tlabel\tname\n");
    expect(differences(built, state("127.0.1.1 label\n127.0.1.1\tname name\n"))).toEqual([]);
    expect(differences(built, state("127.0.1.1 label\n127.0.1.1\tname spare\n"))).toHaveLength(1);
    expect(differences(built, state("127.0.1.1 label\n127.0.0.1\tname\n"))).toHaveLength(1);
  });

  it("finds another owner or group of the keys", () => {
    const state = (mode: string) => server("bench-1", "aaa", { "file /home/ops/.ssh/authorized_keys": `${mode}\nkey` });
    expect(differences(state("-rw------- 1000:1000"), state("-rw------- 1000:0"))).toHaveLength(1);
    expect(differences(state("-rw------- 1000:1000"), state("-rw------- 0:0"))).toHaveLength(1);
    expect(differences(state("-rw-r----- 1000:1000"), state("-rw-r----- 1000:0"))).toHaveLength(1);
  });

  it("knows whether a release has brought its image", () => {
    const runs = (container?: string) =>
      runsApp(server("bench-1", "aaa", { "container forge-app-app-1": container }), "app:2");
    expect(runs("app:2 running 127.0.0.1:8000->8000/tcp")).toBe(true);
    expect(["app:1 running 80/tcp", "app:2 exited", undefined].map(runs)).toEqual([false, false, false]);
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
