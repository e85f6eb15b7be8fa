import { join } from "node:path";
import { expect } from "vitest";
import { run as runOnHost } from "../../core/process";
import { pathsOf } from "../../lab/paths";
import { cachedFolder } from "../../lab/system/folders";
import { installPackages } from "../../lab/system/packages";
import { run } from "./lab";
import { onGuest } from "./tenants";

const PYTHON = "/usr/bin/python3";
// Debian 12's own is from 2021, and passes algorithms that later ones fail.
const SSH_AUDIT = "ssh-audit==3.9.0";

/** The algorithms of a guest's sshd that ssh-audit fails, and those that it warns of. */
export async function sshAudit(address: string, port = 22) {
  await installPackages(["python3-pip"], process.env, console.log);
  const PYTHONPATH = await cachedFolder(join(pathsOf(process.env).cache, SSH_AUDIT), async (folder) => {
    await runOnHost([PYTHON, "-m", "pip", "install", "--quiet", "--target", folder, SSH_AUDIT]);
  });
  const flags = ["--json", "--skip-rate-test", "--timeout", "30", "--port", `${port}`];
  const { stdout, stderr } = await run([PYTHON, "-m", "ssh_audit", ...flags, address], { env: { PYTHONPATH } });
  expect(stdout, stderr).toMatch(/^\{/);
  const { kex, key, enc, mac } = JSON.parse(stdout);
  const algorithms: { algorithm: string; notes: { fail?: string[]; warn?: string[] } }[] = [kex, key, enc, mac].flat();
  const withNote = (kind: "fail" | "warn") =>
    algorithms.filter(({ notes }) => notes[kind]?.length).map(({ algorithm }) => algorithm);
  return { failures: withNote("fail"), warnings: withNote("warn") };
}

/** The hardening index that the Lynis of the guest's own release gives it, with its default profile. */
export async function lynisIndex(address: string) {
  const index = await onGuest(
    address,
    `DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install lynis >&2 </dev/null
    lynis audit system --quick --quiet >&2 </dev/null
    sed -n 's/^hardening_index=//p' /var/log/lynis-report.dat`,
  );
  return Number(index);
}
