import { describe, expect, it } from "vitest";
import { sealPhase } from "../../host/phases/bake";
import { shellText } from "../../host/shell";
import { standIn } from "./stand-in";

describe("the check of a sealed disk", () => {
  const HOST_KEY = "AAAAC3NzaC1lZDI1NTE5AAAAIBKSax1fUICJTUjFnfYQ4GZR9jnk";
  const SEALED = {
    "/etc/machine-id": "",
    "/etc/shadow": "root:*:1:::::\nsshd:!:1:::::\n",
    ...Object.fromEntries(["home", "root", "srv", "usr/local", "var/log"].map((folder) => [`/${folder}/.keep`, ""])),
  };
  // Only the step that reads: the one that seals is for a builder alone.
  const check = async (files: Record<string, string>) => {
    const [, sealed] = sealPhase().steps;
    const note = { id: "note", library: "seal" as const, routine: "note", args: [] };
    const programs = `note() { rm -r "$FORGE_ROOT"/var/{log/.keep,lib/forge}; echo ${HOST_KEY} >"$work/identity"; }\n`;
    return (await standIn({ ...SEALED, ...files }).send([note, sealed!], programs)).at(-1)!;
  };

  it("passes a clean one", async () => {
    expect(await check({})).toMatchObject({ step: "sealed", status: "ok", output: "" });
  });

  it("names all that is left on another", async () => {
    const left = {
      "/etc/ssh/ssh_host_ed25519_key": "key",
      "/etc/machine-id": "0123456789abcdef0123456789abcdef\n",
      "/etc/forge": "marker",
      "/root/.docker": "login",
      "/srv/git/.ssh/authorized_keys": "key",
      "/var/lib/cloud/instance": "state",
      "/var/lib/docker/engine-id": "id",
      "/var/lib/systemd/random-seed": "seed",
      "/var/lib/some-agent/state": `host key ${HOST_KEY}`,
      "/var/log/apt/history.log": "log",
    };
    const { status, output } = await check({ ...left, "/etc/shadow": "root:$y$j9T$hash:1:::::\n" });
    expect(status).toBe("failed");
    expect(output.split("\n")).toEqual(expect.arrayContaining([...Object.keys(left), "the password of root"]));
  });
});

describe("cloud-init's apt-get on a baked image", () => {
  /** The calls that reach apt-get during a first boot. */
  async function firstBoot({ days = 0, after = "", packages = "jq curl" } = {}) {
    const server = standIn({
      "/usr/local/lib/forge/baked-apt": shellText("installed/baked-apt"),
      "/etc/apt/sources.list": "deb http://mirror.test/debian bookworm main\n",
      "/bin/apt-get": '#!/bin/sh\necho "ran $*"\n',
      "/bin/dpkg-query":
        '#!/bin/sh\nshift 2\nfor name; do case $name in jq|curl) echo "ii ";; removed) echo "rc ";; *) exit 1;; esac; done\n',
    });
    const output = await server.bash(`
      chmod +x bin/*; export PATH=$PWD/bin:$PATH; wrapper=usr/local/lib/forge/baked-apt
      bash $wrapper stamp
      read -r time digest <usr/local/lib/forge/baked; echo "$((time - ${days} * 86400)) $digest" >usr/local/lib/forge/baked
      ${after}
      for words in update dist-upgrade "install ${packages}"; do bash $wrapper apt-get --quiet $words || echo "ran badly"; done`);
    return [...output.matchAll(/^ran (?:-\S+ )?(.*)/gm)].map(([, words]) => words);
  }

  it("does nothing in the image's first week", async () => {
    expect(await firstBoot({ days: 6 })).toEqual([]);
  });

  it.each(["htop", "removed"])("updates and installs if an overlay wants %s", async (name) => {
    expect(await firstBoot({ packages: `jq ${name}` })).toEqual(["update", `install jq ${name}`]);
  });

  it.each([
    ["an older image", { days: 8 }],
    [
      "another source",
      { after: "mkdir etc/apt/sources.list.d; echo deb http://other.test/ ./ >etc/apt/sources.list.d/a.list" },
    ],
    ["a lost stamp", { after: "rm usr/local/lib/forge/baked" }],
  ])("does everything for %s", async (_, boot) => {
    expect(await firstBoot(boot)).toEqual(["update", "dist-upgrade", "install jq curl"]);
  });
});
