import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { valid } from "semver";
import { unlessThrows } from "../../core/errors";
import { replaceFile } from "../../core/files";
import { type Environment, privateFolder } from "../../core/home";
import { run } from "../../core/process";
import { enginesOf } from "./staging";

/** Anything smaller is a version manager's shim, which can stand for another engine tomorrow. */
const SMALLEST_ENGINE_BYTES = 30_000_000;
const NOTE = "version-on-path";

function stampOf(path: string): string | undefined {
  const { dev, ino, size, mtimeMs } = statSync(path);
  return size < SMALLEST_ENGINE_BYTES ? undefined : [dev, ino, size, mtimeMs].join(":");
}

/** The version that an engine gives. Asking takes a third of a second, so the answer is cached until the file changes. */
export async function versionOf(path: string, env: Environment): Promise<string | null> {
  const stamp = unlessThrows(() => stampOf(path));
  const [notedStamp, noted] = unlessThrows(() => readFileSync(join(enginesOf(env), NOTE), "utf8").split(" ")) ?? [];
  if (stamp && stamp === notedStamp && valid(noted)) return valid(noted);

  const options = { env: { ...env, PULUMI_SKIP_UPDATE_CHECK: "true" }, timeoutMs: 60_000 };
  const version = await run([path, "version"], options).then(
    (stdout) => valid(stdout.trim()),
    () => null,
  );
  if (stamp && version)
    unlessThrows(() => replaceFile(join(privateFolder(enginesOf(env)), NOTE), `${stamp} ${version}`));
  return version;
}
