// Compiles the source to dist/ and copies the files that the code reads at run time to the same place beside it.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const folders = require("../../tsconfig.json").include.filter(
  (path) => existsSync(path) && statSync(path).isDirectory(),
);

// In a checkout, `npx hiveforge` runs `prepare` too. A build would hold it up, and take dist/ from under a running command.
const isNpx = process.env.npm_command === "exec" && process.env.npm_lifecycle_event === "prepare";
if (isNpx && existsSync(require("../../package.json").bin.hiveforge)) process.exit(0);

rmSync("dist", { recursive: true, force: true });
// Types are checked by `npm run typecheck`; leaving that out here keeps `npm ci` quick.
execFileSync(process.execPath, [require.resolve("typescript/bin/tsc"), "--noCheck"], { stdio: "inherit" });
for (const folder of folders) {
  cpSync(folder, `dist/${folder}`, { recursive: true, filter: (path) => !path.endsWith(".ts") });
}
await import("./build-page.mjs");
for (const command of Object.values(require("../../package.json").bin)) {
  if (existsSync(command)) chmodSync(command, 0o755);
}
