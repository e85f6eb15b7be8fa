// `npm run fixtures` writes what this release stores into fixtures/VERSION. It never changes a folder that is there.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, it } from "vitest";
import { version } from "../../package.json";
import { checkout, launch, SETTINGS } from "../control-plane/support";
import { startEngineWorld } from "../support/engine-world";
import { describeLab, run } from "../support/lab";
import { startPostgres } from "../../lab/postgres";
import { installSoftHsm, removeReaders } from "../support/softhsm";
import { CHECKOUT, HIVEFORGE, scratch, specFile } from "../support/tenants";
import { writeEnrollment } from "./enrollment";
import { embeddedMajorVersion, FIXTURES, IN_DATABASE, IN_FILES, pack, TEST_KEYS } from "./support";
import { surface } from "./surface";

const target = join(FIXTURES, version);
const draft = scratch();
const ACTOR = { HIVEFORGE_ACTOR: "fixture" };

function portable(text: string) {
  for (const path of [CHECKOUT, `${tmpdir()}/hf-`, `${homedir()}/.cache`, `${homedir()}/.local`]) {
    expect(
      text
        .split("\n")
        .filter((line) => line.includes(path))
        .map((line) => line.slice(0, 300)),
    ).toEqual([]);
  }
  return text;
}

/** The engine notes where in the source each resource was declared, and reads nothing from that. */
const portableState = (text: string) => portable(text.replaceAll(`${CHECKOUT}/`, "/hiveforge/"));

/** Pulumi's files are rows in base64. Its earlier copies of the stack are left out, being three quarters of the size. */
const portableDump = (sql: string) =>
  portable(sql)
    .replace(/^\.pulumi\/(backups\/\S+|\S+\.(bak|checkpoint\.json))\t.*\n/gm, "")
    .replace(/(?<=\t\{"data":")[^"]+/g, (data) =>
      Buffer.from(portableState(Buffer.from(data, "base64").toString())).toString("base64"),
    );

/** A tenant on guests of both clouds, with an added peer, and its backup. */
async function writeFiles() {
  const home = scratch();
  const env = { ...TEST_KEYS, ...ACTOR, HIVEFORGE_HOME: home, PULUMI_BACKEND_URL: `file://${home}` };
  const hiveforge = async (...args: string[]) => {
    const { code, stdout, stderr } = await run([...HIVEFORGE, ...args, "--json"], { env, cwd: home });
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  };
  const servers = [{ role: "vpn", cloud: "hetzner" }, { role: "all-in-one" }];
  const file = specFile({ name: "Released", sshPort: 2222, wallClockCapSeconds: 900, servers });
  try {
    await hiveforge("up", file);
    await hiveforge("vpn", "add", IN_FILES, "laptop");

    const stacks = join(home, ".pulumi", "stacks");
    const names = readdirSync(stacks, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".json"));
    const states = Object.fromEntries(
      names.map((name) => [name, portableState(readFileSync(join(stacks, name), "utf8"))]),
    );
    pack(join(draft, "stacks.json.br"), JSON.stringify(states));
    // Before the backup, whose record names the repository's path.
    const log = join(home, "audit", `${IN_FILES}.jsonl`);
    pack(join(draft, "audit.jsonl.br"), portable(readFileSync(log, "utf8")));
    cpSync(`${log}.checkpoint`, join(draft, "audit.jsonl.checkpoint"));
    const { records } = await hiveforge("audit", "verify", IN_FILES);

    await hiveforge("backup", IN_FILES, "--repo", join(draft, "backup"));
    return { spec: await hiveforge("validate", file), credentials: await hiveforge("credentials", IN_FILES), records };
  } finally {
    await run([...HIVEFORGE, "destroy", IN_FILES, "--yes"], { env });
  }
}

/** A control plane with a paid tenant that is up, and a second one whose job waits. */
async function writeDatabase() {
  const [world, postgres] = await Promise.all([startEngineWorld(), startPostgres()]);
  try {
    const { tcpUrl } = await postgres.createDatabase();
    const env = { ...world.env, ...TEST_KEYS, ...ACTOR, ...SETTINGS, DATABASE_URL: tcpUrl };
    const spec = world.tenant({ servers: [{ role: "vpn" }] });
    const templates = scratch();
    writeFileSync(join(templates, "standard.json"), JSON.stringify(spec));
    const serve = (jobs: string) => launch(["serve", "--port", "0", "--jobs", jobs, "--templates", templates], env);

    const working = await serve("1");
    expect((await working.api.deliver(checkout("fixture", IN_DATABASE))).status).toBe(200);
    expect(await working.api.settled(IN_DATABASE)).toMatchObject({ status: "ACTIVE" });
    await working.signal("SIGTERM");
    const idle = await serve("0");
    expect((await idle.api.send("POST", "/tenants", { ...spec, name: "Waiting" })).status).toBe(202);
    await idle.signal("SIGTERM");

    const dump = await run(["pg_dump", "--no-owner", "--no-privileges", tcpUrl], { from: "host" });
    expect(dump.code, dump.stderr).toBe(0);
    pack(join(draft, "database.sql.br"), portableDump(dump.stdout));
  } finally {
    await Promise.all([world.close(), postgres.stop()]);
  }
}

describeLab(`the fixtures of ${version}`, () => {
  it("are written", async () => {
    expect(existsSync(target), `${target} is there. Raise the version in package.json.`).toBe(false);
    const [files] = await Promise.all([writeFiles(), writeDatabase()]);
    await installSoftHsm();
    await writeEnrollment(join(draft, "enrollment.json.br")).finally(removeReaders);
    writeFileSync(join(draft, "surface.txt"), `${(await surface()).join("\n")}\n`);
    const facts = { ...files, embeddedMajorVersion: await embeddedMajorVersion() };
    writeFileSync(join(draft, "facts.json"), `${portable(JSON.stringify(facts, null, 2))}\n`);
    mkdirSync(FIXTURES, { recursive: true });
    cpSync(draft, target, { recursive: true });
  });
});
