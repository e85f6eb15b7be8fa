import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MAIN, ROOT, workspace } from "../cli/support";
import { KEY } from "../tenants/operation-support";

/** The example as a repository of one commit. Its `fleet` is the real one, and what would change a tenant is only noted. */
function fleet() {
  const { folder, write } = workspace();
  const cwd = join(folder, "fleet");
  cpSync(join(ROOT, "examples", "fleet"), cwd, { recursive: true });
  appendFileSync(join(cwd, "keys", "operators.pub"), KEY);
  for (const args of [
    ["init"],
    ["add", "."],
    ["-c", "user.name=a", "-c", "user.email=a@example.test", "commit", "-m", "a"],
  ]) {
    execFileSync("git", args, { cwd, stdio: "ignore" });
  }
  const standing = ["acme-training", "globex-academy", "from-elsewhere"].map((slug) => ({ slug, stack: slug }));
  const calls = write("calls", "");
  mkdirSync(join(folder, "bin"));
  const script = `case $1 in fleet) exec node '${MAIN}' "$@";; status) echo '${JSON.stringify(standing)}';; *) echo "$*" >>'${calls}'; [ $1 != rollout ] || exit $ROLLOUT_EXIT;; esac`;
  writeFileSync(join(folder, "bin", "hiveforge"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const secrets = {
    HIVEFORGE_DATABASE_URL: "unused",
    PULUMI_CONFIG_PASSPHRASE: "unused",
    HIVEFORGE_AUDIT_KEY: "unused",
  };
  const apply = (ROLLOUT_EXIT = "0") => {
    const env = { ...secrets, ROLLOUT_EXIT, PATH: `${folder}/bin:${process.env.PATH}` };
    const { status, stdout } = spawnSync("bash", ["apply.sh", "HEAD"], { cwd, env, encoding: "utf8" });
    return { status, stdout, calls: readFileSync(calls, "utf8").split("\n").filter(Boolean) };
  };
  return { apply, file: (name: string) => join(cwd, "tenants", name) };
}

describe("the example fleet, on a merge", () => {
  it("applies every file, and destroys the tenant of a deleted one but not of a renamed one, nor one that never had any", () => {
    const { apply, file } = fleet();
    renameSync(file("acme.yaml"), file("acme training.yml"));
    rmSync(file("globex.yaml"));
    expect(apply()).toEqual({
      status: 0,
      calls: ["rollout --yes ./tenants/acme training.yml", "destroy globex-academy --yes"],
      stdout: expect.stringMatching(/^::warning::from-elsewhere has no file[^\n]*\n$/),
    });
  });

  it("gives all files to one rollout, and fails as that does", () => {
    expect(fleet().apply("3")).toMatchObject({
      status: 3,
      calls: ["rollout --yes ./tenants/acme.yaml ./tenants/globex.yaml"],
    });
  });

  it("does nothing while a file is bad", () => {
    const { apply, file } = fleet();
    appendFileSync(file("acme.yaml"), "tier: gold\n");
    expect(apply()).toMatchObject({ status: 2, calls: [] });
  });
});
