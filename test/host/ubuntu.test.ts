import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { planPhase, type PhaseName } from "../../host/phases";
import { renderCommands } from "../../host/render";
import { parseReport } from "../../host/report";
import { folder } from "../spec/helpers";
import { planOf } from "./plans";

const RELEASES = {
  ubuntu: 'ID=ubuntu\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n',
  older: 'ID=ubuntu\nVERSION_ID="22.04"\nVERSION_CODENAME=jammy\n',
  debian: 'ID=debian\nVERSION_ID="12"\nVERSION_CODENAME=bookworm\n',
};

/** Runs one rendered step in check mode, on a system of that release with no package installed. */
function look(release: keyof typeof RELEASES, name: PhaseName, id: string) {
  const root = mkdtempSync(join(folder, "ubuntu-"));
  mkdirSync(join(root, "run"));
  writeFileSync(join(root, "os-release"), RELEASES[release]);
  const phase = planPhase(name, planOf({ servers: [{ image: "linode/ubuntu24.04" }] }));
  const input = renderCommands({ ...phase, steps: phase.steps.filter((step) => step.id === id) }, "check");
  const { stdout } = spawnSync("bash", ["-s"], {
    input: `dpkg-query() { :; }; command() { return 1; }\n${input.replaceAll("/etc/os-release", join(root, "os-release"))}`,
    env: { FORGE_ROOT: root },
    encoding: "utf8",
  });
  return parseReport(stdout)[0]!;
}

describe.skipIf(process.platform !== "linux")("the rendered scripts on Ubuntu", () => {
  it("accept 24.04, calling it untested, and refuse another release", () => {
    expect(look("ubuntu", "ready", "os")).toMatchObject({
      status: "ok",
      warnings: [expect.stringContaining("untested")],
    });
    expect(look("debian", "ready", "os")).toMatchObject({ status: "ok", warnings: [] });
    expect(look("older", "ready", "os")).toMatchObject({
      status: "failed",
      output: expect.stringContaining("ubuntu 22.04"),
    });
  });

  it("ask for Compose v2 by Ubuntu's name for it", () => {
    expect(look("ubuntu", "packages", "packages").output.split(/\s/)).toEqual(
      expect.arrayContaining(["docker.io", "docker-compose-v2"]),
    );
    expect(look("debian", "packages", "packages").output).toMatch(/docker-compose(?![^]*docker-compose-v2)/);
  });
});
