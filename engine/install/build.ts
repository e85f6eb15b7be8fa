/** Builds Pulumi's programs from their Go modules, for machines that reach package registries only. */
import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Environment } from "../../core/home";
import { capture } from "../../core/process";
import { ENGINE_VERSION, onPath } from "./programs";
import { type Say, installOnce } from "./staging";

const PULUMI = "github.com/pulumi/pulumi";
/** The commit of the release. The language host is a module of its own, and has no tags. */
const RELEASE_COMMIT = "a88168d865b7fd428e5a929cc54aeceaf72d203f";
/** From this one on, Go fetches a newer toolchain by itself when a module asks for one. */
const OLDEST_GO_MINOR = 21;
const PROGRESS_EVERY_MS = 15_000;

export interface GoProgram {
  title: string;
  package: string;
  revision: string;
}

export const GO_CLI: GoProgram = {
  title: `Pulumi ${ENGINE_VERSION}`,
  package: `${PULUMI}/pkg/v3/cmd/pulumi`,
  revision: `v${ENGINE_VERSION}`,
};

export const GO_LANGUAGE_HOST: GoProgram = {
  title: "Pulumi's Node.js language host",
  package: `${PULUMI}/sdk/nodejs/cmd/pulumi-language-nodejs/v3`,
  revision: RELEASE_COMMIT,
};

/** Runs `go` and returns what it printed. Go reports each module and package on a line of standard error. */
type Go = (args: string[], progress?: (lines: number) => string) => Promise<string>;

function goIn(cwd: string, path: string, env: Environment, say: Say): Go {
  return async (args, progress) => {
    const lines: string[] = [];
    const onLine = (line: string, stream: string): unknown => stream === "stderr" && lines.push(line);
    const timer = progress && setInterval(() => say(progress(lines.length)), PROGRESS_EVERY_MS);
    const running = capture([path, ...args], { cwd, env: { ...env, GOWORK: "off" }, onLine });
    const { stdout, code, signal } = await running.finally(() => clearInterval(timer));
    if (code === 0) return stdout.trim();
    throw new Error([`go ${args[0]} failed (${signal ?? `exit code ${code}`})`, ...lines.slice(-5)].join("\n    "));
  };
}

export async function buildWithGo(program: GoProgram, target: string, env: Environment, say: Say): Promise<void> {
  const path = onPath(process.platform === "win32" ? "go.exe" : "go", env);
  if (!path) throw new Error("there is no `go` on the path");
  await installOnce(target, env, say, async (scratch) => {
    const go = goIn(scratch, path, env, say);
    const minor = Number(/go1\.(\d+)/.exec(await go(["version"]))?.[1]);
    if (minor < OLDEST_GO_MINOR)
      throw new Error(`${path} is Go 1.${minor}, and 1.${OLDEST_GO_MINOR} is the oldest that will do`);

    say(
      `Building ${program.title} with Go. This happens once, and takes up to 10 minutes, 2 GB of memory and 4 GB of disk.`,
    );
    writeFileSync(join(scratch, "go.mod"), `module engine\n\ngo 1.${OLDEST_GO_MINOR}\n`);
    const release = ["pkg", "sdk"].map((part) => `${PULUMI}/${part}/v3@v${ENGINE_VERSION}`);
    await go(["get", `${program.package}@${program.revision}`, ...release], (count) => `Fetched ${count} Go modules.`);
    const total = (await go(["list", "-mod=mod", "-deps", program.package])).split("\n").length;
    const made = join(scratch, basename(target));
    const stamp = `-s -w -X ${PULUMI}/sdk/v3/go/common/version.Version=v${ENGINE_VERSION}`;
    await go(
      ["build", "-mod=mod", "-v", "-trimpath", "-buildvcs=false", "-ldflags", stamp, "-o", made, program.package],
      (count) => `Compiled ${count} of at most ${total} Go packages.`,
    );
    say(`Built ${target}.`);
    return made;
  });
}
