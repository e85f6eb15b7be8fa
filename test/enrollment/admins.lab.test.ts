import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import { digestOf, formatOrganisation, organisationOf, signedForm } from "../../enrollment/organisation/chain";
import { loadOrganisation, readOrganisation } from "../../enrollment/organisation/file";
import { putRecord, storesOf } from "../../enrollment/organisation/sync";
import { gather, unseal } from "../../enrollment/shards/release";
import { mintCloudToken } from "../../enrollment/window/client";
import { closeWindow } from "../../enrollment/window/close";
import { NoWindowError } from "../../enrollment/window/socket";
import { PIN, SOFTHSM_MODULE, SoftToken, describeWithTokens } from "../support/softhsm";
import { DIST, Workstation, recordIn, removeWorkstations, succeeded } from "./window-support";

describeWithTokens("who may open a window", () => {
  let [alice, bob]: SoftToken[] = [];
  let [workstation, bobs]: Workstation[] = [];

  async function expectRefused(at: Workstation, why: string, options?: Parameters<Workstation["tryOpen"]>[0]) {
    const { code, stderr } = await at.tryOpen(options);
    expect(stderr).toContain(why);
    expect(code).not.toBe(0);
    expect(readdirSync(at.tmpfs)).toEqual([]);
    await expect(mintCloudToken(at.env, { node: "web" })).rejects.toThrow(NoWindowError);
  }
  /** The module's own account of the PINs that it has been sent. */
  const tokenFlags = async (at: Workstation) =>
    (await capture(["pkcs11-tool", "--module", SOFTHSM_MODULE, "-T"], { env: at.env })).stdout;

  beforeAll(async () => {
    [alice, bob] = [new SoftToken("alice"), new SoftToken("bob", { ids: ["02", "03"] })];
    workstation = await new Workstation().found(alice);
    // As a CAC has it: one key signs and another decrypts.
    bobs = new Workstation({ HIVEFORGE_PKCS11_KEY_ID: "02", HIVEFORGE_PKCS11_ENCRYPTION_KEY_ID: "03" });
    bob.plug(bobs.reader);
  });
  afterAll(removeWorkstations);

  it("nobody without a token", async () => {
    alice.pull();
    await expectRefused(workstation, "No token is plugged in");
  });

  it("nobody with a wrong PIN, which reaches the token once", async () => {
    alice.plug(workstation.reader);
    const [logger, calls] = [join(workstation.folder, "pkcs11-tool"), join(workstation.folder, "calls")];
    writeFileSync(logger, `#!/bin/sh\necho "$*" >>${calls}\nexec /usr/bin/pkcs11-tool "$@"\n`, { mode: 0o755 });
    workstation.env.PATH = `${workstation.folder}:${process.env.PATH}`;
    await expectRefused(workstation, "The PIN is wrong", { pin: "000111" });
    workstation.env.PATH = process.env.PATH;
    expect(readFileSync(calls, "utf8").match(/--pin \S+/g)).toEqual(["--pin env:HIVEFORGE_PKCS11_PIN"]);
    expect(await tokenFlags(workstation)).toContain("user PIN count low");
  });

  it("no token of another organisation, which is sent no PIN; nor one that shows a copy of an admin's certificate", async () => {
    const stranger = new SoftToken("stranger");
    await new Workstation().found(stranger);
    alice.pull();
    stranger.plug(workstation.reader);
    await expectRefused(workstation, "it is not an admin's of acme", { pin: "000111" });
    expect(await tokenFlags(workstation)).not.toContain("count low");

    const text = readFileSync(workstation.record, "utf8");
    writeFileSync(
      workstation.record,
      text.replaceAll(JSON.stringify(alice.certificate), JSON.stringify(stranger.certificate)),
    );
    await expectRefused(workstation, "was altered: no admin signed its revision 1");
    writeFileSync(workstation.record, text);
    stranger.pull();

    const copy = new SoftToken("copy", { certificate: alice.certificate }).plug(workstation.reader);
    await expectRefused(workstation, "does not hold the key of the certificate");
    copy.pull();
    alice.plug(workstation.reader);
  });

  it("an admin who types the PIN at a terminal, unseen", async () => {
    const command = `${process.execPath} ${DIST}/cli/admin/main.js policy --window 30m`;
    const terminal = spawn("script", ["-qec", command, "/dev/null"], { env: workstation.env });
    let screen = "";
    terminal.stdout.on("data", (text) => (screen += text));
    const ended = once(terminal, "close");
    await waitFor("the prompt", 120, () => screen.includes("PIN for alice: "));
    terminal.stdin.write(`${PIN}\r`);
    expect((await ended)[0], screen).toBe(0);
    expect(screen).not.toContain(PIN);
    expect(loadOrganisation(workstation.env).policy.windowSeconds).toBe(1800);
  });

  it("keeps its last admin", async () => {
    const refused = await workstation.admin("remove-admin", "alice", "--pin-stdin");
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("alice is the last admin") });
  });

  it("an added admin on another machine, until removed; then not even with the old record and a stale store", async () => {
    succeeded(await bobs.admin("join", workstation.record));
    writeFileSync(join(workstation.folder, "bob.pem"), succeeded(await bobs.admin("certificate")));
    succeeded(await workstation.admin("add-admin", "bob", "bob.pem", "--pin-stdin"));
    // His copy of the record is from before he was added: the stores bring it up to date.
    const { status, ended } = await bobs.openInForeground();
    expect(status.admin).toBe("bob");

    const kept = join(bobs.folder, "kept.json");
    copyFileSync(bobs.record, kept);
    const old = readOrganisation(kept);
    const token = await bobs.reader.unlock(PIN, bobs.env);
    const oldKey = await token.unwrap(Buffer.from(old.admins[1]!.wrappedKey, "base64"));
    const [stale] = workstation.stores as [string];
    cpSync(stale, `${stale}.kept`, { recursive: true });
    const oldRecord = readFileSync(recordIn(stale));

    succeeded(await workstation.admin("remove-admin", "bob", "--pin-stdin"));
    // A window asks the stores twice a minute, and so does any command on its machine at once.
    succeeded(await bobs.admin("status"));
    expect((await ended).stderr).toContain("its admin was removed");
    copyFileSync(kept, bobs.record);
    await expectRefused(bobs, "bob was removed from acme");

    const now = loadOrganisation(workstation.env);
    const { parts } = await gather(storesOf(workstation.env, now), now.storage.needed, now.release);
    expect(() => unseal(now.release, parts!, oldKey)).toThrow("does not open the shards");

    // Every store has lost the news, and one has its old shard back.
    copyFileSync(kept, bobs.record);
    for (const store of workstation.stores) writeFileSync(recordIn(store), oldRecord);
    cpSync(`${stale}.kept`, stale, { recursive: true });
    await expectRefused(bobs, "Too few shards: 2 of 3 are needed, and 1 is sound");

    // He signs a longer history in which he stayed, and it reaches a store.
    const revisions = [...old.revisions];
    for (const revision of [old.revision + 1, old.revision + 2]) {
      const last = revisions.at(-1)!.record;
      const record = { ...last, revision, previous: digestOf(last) };
      revisions.push({ record, signature: (await token.sign(signedForm(record))).toString("base64") });
    }
    await putRecord(storesOf(workstation.env, old)[0]!, organisationOf(revisions));
    expect((await workstation.open()).warnings[0]).toContain("contradicts this machine's");
    await closeWindow(workstation.env);
    writeFileSync(kept, formatOrganisation(organisationOf(revisions)));
    expect((await workstation.admin("join", kept)).stderr).toContain("contradicts this machine's record");
    expect(loadOrganisation(workstation.env).admins.map(({ name }) => name)).toEqual(["alice"]);
  });
});
