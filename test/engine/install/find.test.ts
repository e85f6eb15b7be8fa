import { existsSync, mkdirSync, readFileSync, readdirSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { engineForRuns, findEngine, installedEngine } from "../../../engine/install/find";
import { emptyMachine, servedRelease } from "./support";

const releaseArchive = vi.hoisted(() => vi.fn());
vi.mock("../../../engine/install/release", () => ({ releaseArchive }));

const ENGINES = "cache/hiveforge/engine";
const BUILT = `${ENGINES}/3.248.0/bin/pulumi`;

/** Writes what `go build -o` names, notes each build, and then runs `after`. */
const fakeGo = (after = "", version = "1.25.1") => `
  [ $1 = version ] && echo "go version go${version} linux/amd64"
  [ $1 = build ] || exit 0
  while [ "$1" != -o ]; do shift; done
  echo "$3" >> "$HOME/builds"; echo '#!/bin/sh' > "$2"; chmod +x "$2"
  ${after}`;

beforeEach(() => void releaseArchive.mockReset());

describe("finding the engine", () => {
  it("takes a tested one from the path, with the language host beside its real path", async () => {
    const { root, env, say, program } = emptyMachine();
    const languageHost = program("opt/pulumi-language-nodejs");
    program(BUILT);
    mkdirSync(env.PATH);
    symlinkSync(program("opt/pulumi", "echo v3.248.1"), join(root, "bin/pulumi"));
    expect(await findEngine(env, say)).toEqual({
      path: join(root, "bin/pulumi"),
      version: "3.248.1",
      source: "path",
      languageHost,
    });
  });

  it("asks an engine its version once, until it is replaced, and a version manager's shim every time", async () => {
    const { root, env, say, program } = emptyMachine();
    const install = (version: string) => program("bin/pulumi", `printf x >>${root}/asked; echo v${version}; exit`);
    const versions = async () => [(await findEngine(env, say)).version, (await findEngine(env, say)).version];
    const timesAsked = () => readFileSync(join(root, "asked"), "utf8").length;
    install("3.248.1");
    expect([await versions(), timesAsked()]).toEqual([["3.248.1", "3.248.1"], 2]);
    truncateSync(install("3.248.2"), 40_000_000);
    expect([await versions(), timesAsked()]).toEqual([["3.248.2", "3.248.2"], 3]);
    truncateSync(install("3.248.3"), 40_000_000);
    expect([await versions(), timesAsked()]).toEqual([["3.248.3", "3.248.3"], 4]);
  });

  it.each(["3.247.9", "3.249.0"])("passes over %s, and says of each way why it failed", async (version) => {
    const { env, say, program } = emptyMachine();
    program("bin/pulumi", `echo v${version}`);
    await expect(findEngine(env, say)).rejects.toThrow(
      RegExp(`${version}, and hiveforge is tested with 3.248.x.*HIVEFORGE_NO_DOWNLOADS.*no .go.*Install Pulumi`, "s"),
    );
    program("bin/go", fakeGo("", "1.19.8"));
    await expect(findEngine(env, say)).rejects.toThrow("is Go 1.19");
    expect(releaseArchive).not.toHaveBeenCalled();
  });

  it("uses its own where the user's is newer than those that were tested", async () => {
    const { env, say, program } = emptyMachine();
    program("bin/pulumi", "echo v3.300.0");
    expect(await findEngine(env, say).catch(() => undefined)).toBeUndefined();
    const path = program(BUILT);
    expect(await findEngine(env, say)).toMatchObject({ path, version: "3.248.0" });
  });

  it("installs nothing when only asked what is there", async () => {
    const { env, program } = emptyMachine();
    program("bin/go", fakeGo());
    expect(await installedEngine({ ...env, HIVEFORGE_NO_DOWNLOADS: "" })).toBeUndefined();
    expect(existsSync(env.XDG_CACHE_HOME)).toBe(false);
    const path = program(BUILT);
    expect(await installedEngine(env)).toMatchObject({ path, source: "build" });
  });

  it("downloads before it builds, and keeps the result", async () => {
    const { env, say, program } = emptyMachine();
    program("bin/go", fakeGo());
    releaseArchive.mockReturnValue(await servedRelease());
    const engine = await findEngine({ ...env, HIVEFORGE_NO_DOWNLOADS: "" }, say);
    expect(engine.source).toBe("download");
    expect(readFileSync(engine.path, "utf8")).toContain("echo released");
    expect(engine.languageHost).toBe(`${engine.path}-language-nodejs`);
    expect(await installedEngine(env)).toEqual(engine);
  });

  it("keeps nothing of a download that is not the pinned one, and builds instead", async () => {
    const { root, env, say, program } = emptyMachine();
    const release = await servedRelease();
    const online = { ...env, HIVEFORGE_NO_DOWNLOADS: "" };
    releaseArchive.mockReturnValue({ ...release, digest: "0".repeat(64) });
    await expect(findEngine(online, say)).rejects.toThrow(`has the sha256 ${release.digest}, not 0000`);
    releaseArchive.mockReturnValue({ ...release, url: `${release.url}.gone` });
    await expect(findEngine(online, say)).rejects.toThrow(".gone could not be fetched: it answers 404");
    releaseArchive.mockReturnValue(undefined);
    await expect(findEngine(online, say)).rejects.toThrow("no checksum of Pulumi's release is pinned");
    expect(readdirSync(join(root, ENGINES))).toEqual([]);
    program("bin/go", fakeGo());
    expect((await findEngine(online, say)).source).toBe("build");
  });

  it("has a digest of the engine's version for each usual platform, and for no other", async () => {
    const real = await vi.importActual<{ releaseArchive(platform: string): unknown }>(
      "../../../engine/install/release",
    );
    for (const platform of ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"]) {
      expect(real.releaseArchive(platform)).toMatchObject({
        url: expect.stringContaining(`-${platform}.tar.gz`),
        algorithm: "sha256",
        digest: expect.stringMatching(/^[0-9a-f]{64}$/),
      });
    }
    expect(real.releaseArchive("win32-x64")).toMatchObject({ algorithm: "sha512", programs: "pulumi/bin" });
    expect(real.releaseArchive("linux-riscv64")).toBeUndefined();
  });

  it("builds once for callers that come together", async () => {
    const { root, env, say, program } = emptyMachine();
    program("bin/go", fakeGo());
    const engines = await Promise.all([findEngine(env, say), findEngine(env, say)]);
    expect(engines.map(({ path }) => path)).toEqual([join(root, BUILT), join(root, BUILT)]);
    expect(readFileSync(join(root, "builds"), "utf8")).toBe("github.com/pulumi/pulumi/pkg/v3/cmd/pulumi\n");
  });

  it("keeps nothing of a build that was killed, and clears up after an interrupted one", async () => {
    const { root, env, say, program } = emptyMachine();
    program(`${ENGINES}/draft-abc/pulumi`);
    program("bin/go", fakeGo("echo 'out of memory' >&2; kill -9 $$"));
    await expect(findEngine(env, say)).rejects.toThrow(/go build failed \(SIGKILL\)\s+out of memory/);
    expect(readdirSync(join(root, ENGINES))).toEqual([]);
  });
});

describe("an engine for runs", () => {
  it("needs a language host, which may be on the path", async () => {
    const { env, say, program } = emptyMachine();
    const path = program(BUILT);
    program("bin/go", fakeGo());
    await expect(engineForRuns(env, say)).rejects.toThrow(/lacks pulumi-language-nodejs\..*Install Pulumi/s);
    program("bin/pulumi-language-nodejs");
    expect((await engineForRuns(env, say)).path).toBe(path);
    expect(readdirSync(dirname(path))).toContain("pulumi-resource-pulumi-nodejs");
  });

  it("builds the language host too when the download fails", async () => {
    const { root, env, say, program } = emptyMachine();
    program("bin/go", fakeGo());
    const engine = await engineForRuns({ ...env, HIVEFORGE_NO_DOWNLOADS: "" }, say);
    expect(engine.languageHost).toBe(join(root, `${BUILT}-language-nodejs`));
    expect(releaseArchive).toHaveBeenCalledOnce();
  });
});
