// Times `hiveforge rekey` over many copies of one real tenant's stack, each with its `.bak` and an audit log.
// Usage: node tools/bench/rekey.mjs SLUG [TENANTS], with HIVEFORGE_HOME at that tenant's home, which is only read.
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openTenantLog } from "../../dist/audit/locate.js";
import { rekey } from "../../dist/control-plane/rekey/index.js";
import { readPassphrase } from "../../dist/engine/settings.js";
import { StackFiles, writeStackFile } from "../../dist/engine/storage/files.js";
import { keyOfStack } from "../../dist/engine/storage/storage.js";

const [slug, count = 1000] = process.argv.slice(2);
const stack = JSON.stringify(await new StackFiles(process.env).read(slug, false));
if (!stack) throw new Error(`There is no stack ${slug} in the files of $HIVEFORGE_HOME. Build that tenant first.`);
const home = mkdtempSync(join(tmpdir(), "hiveforge-rekey-"));
const env = { HIVEFORGE_HOME: home };

try {
  writeFileSync(join(home, "passphrase"), readPassphrase(process.env), { mode: 0o600 });
  const template = JSON.stringify(JSON.parse(stack, (key, value) => (key === "anchor" ? "ANCHOR" : value)));
  for (let number = 0; number < count; number++) {
    const copy = `copy-${number}`;
    const log = openTenantLog(copy, env);
    const anchor = JSON.stringify({ keyId: log.keyId, ...(await log.append({ kind: "run", event: "started" })) });
    writeStackFile(
      join(home, "stacks"),
      copy,
      JSON.parse(template.replaceAll(slug, copy).replaceAll('"ANCHOR"', anchor)),
    );
    const path = join(home, "stacks", keyOfStack(copy));
    copyFileSync(path, `${path}.bak`);
  }

  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  const say = (text) => {
    const { user, system } = process.cpuUsage(cpuBefore);
    console.log(
      `${((performance.now() - start) / 1000).toFixed(1)} s, ${((user + system) / 1e6).toFixed(1)} s of CPU: ${text}`,
    );
  };
  const { stacks, warnings } = await rekey({ env, onProgress: ({ message }) => say(message) });
  if (stacks !== Number(count) || warnings.length > 0)
    throw new Error(`${stacks} stacks were converted. ${warnings[0]}`);
  say(`${stacks} stacks of ${Math.round(stack.length / 1000)} kB are done.`);
} finally {
  rmSync(home, { recursive: true });
}
