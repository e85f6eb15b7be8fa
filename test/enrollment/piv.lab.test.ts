import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { capture } from "../../core/process";
import { waitFor } from "../../core/retry";
import { listNodes } from "../../enrollment/state";
import { tokenAddress } from "../../enrollment/token/address";
import { findToken } from "../../enrollment/token/pkcs11";
import { TOUCH_PROMPT } from "../../enrollment/token/touch";
import { mintCloudToken } from "../../enrollment/window/client";
import { OPENSC_MODULE, type PivKey, newPivKey, plugPivCard } from "../support/piv";
import { PIN, describeWithTokens } from "../support/softhsm";
import { AGENT, newConfig, open, scratch } from "./gateway/support";
import { Workstation, removeWorkstations } from "./window-support";

/** A PATH whose pkcs11-tool prints ids as OpenSC 0.27 does, which Debian does not have yet. */
function withNewerIds() {
  const bin = scratch();
  const listing = String.raw`/usr/bin/pkcs11-tool "$@" | sed -E 's/^( +ID: +)0([0-9])$/\1\2 (0x0\2)/'`;
  const script = `#!/bin/sh\ncase $* in *--list-objects*) ${listing} ;; *) exec /usr/bin/pkcs11-tool "$@" ;; esac\n`;
  writeFileSync(join(bin, "pkcs11-tool"), script, { mode: 0o755 });
  return `${bin}:${process.env.PATH}`;
}

describeWithTokens("a PIV card behind OpenSC and pcscd", () => {
  let [key, other]: PivKey[] = [];
  beforeAll(async () => void ([key, other] = await Promise.all([newPivKey(), newPivKey()])));
  afterAll(removeWorkstations);

  it("is refused for a key that works without the PIN, by its slot or by its policy", async () => {
    const card = await plugPivCard({ "9a": key, "9e": other });
    const env = { ...process.env, ...card.env };
    const find = (flags = {}) => findToken(env, tokenAddress(env, flags));
    expect((await find()).certificate).toBe(key.certificate);
    await expect(find({ keyId: "04" })).rejects.toThrow("works without the PIN");
    const newer = { ...env, PATH: withNewerIds() };
    await expect(findToken(newer, tokenAddress(newer, { keyId: "04" }))).rejects.toThrow("works without the PIN");

    await card.set({ keys: { "9a": key, "9d": { ...other, pinPolicy: "never" } } });
    expect((await find()).certificate).toBe(key.certificate);
    await expect(find({ keyId: "03" })).rejects.toThrow("works without the PIN");
    await expect(find({ encryptionKeyId: "03" })).rejects.toThrow("Key 03");

    await card.set({ firmware: "040307" });
    expect((await find()).certificate).toBe(key.certificate);
  });

  it("keeps its window while another program holds it, is asked for a touch, and closes it when pulled", async () => {
    const card = await plugPivCard({ "9a": key });
    const workstation = await new Workstation(card.env).foundWithCard();
    const { status, ended } = await workstation.openInForeground();
    const curl = [
      "-qsk",
      "--noproxy",
      "*",
      "-o",
      "/dev/null",
      "-w",
      "%{http_code}",
      `https://${status.address}/v1/agent`,
    ];
    const answers = (code: number) => async () => (await capture(["curl", ...curl])).stdout === `${code}`;

    const release = await card.hold();
    await waitFor("the gateway to hold nodes back", 90, answers(503));
    const minting = mintCloudToken(workstation.env, { node: "web" });
    release();
    expect(await minting).toMatchObject({ node: "web" });
    await waitFor("the gateway to serve again", 90, answers(200));

    await card.set({ keys: { "9a": { ...key, touchPolicy: "always" } } });
    const command = workstation.start("token", "db");
    await waitFor(
      "the prompt",
      90,
      async () => command.stderr.includes(TOUCH_PROMPT) && (await card.state()).awaitsTouch,
    );
    await card.set({ touched: true });
    expect(await command.code).toBe(0);

    await card.set({ plugged: false });
    expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining("the token was pulled") });
  });

  it("gets a PIN from the agent only for an admin's key that needs one, and never an untyped one on its last try", async () => {
    const card = await plugPivCard({ "9a": key, "9d": other, "9e": key });
    const { gateway, folder } = await open(
      await newConfig({ admins: [{ name: "alice", certificate: key.certificate }] }),
    );
    const [pinFile, dir] = [join(scratch(), "pin"), scratch()];
    writeFileSync(pinFile, PIN);
    const trust = ["--gateway", gateway.info.address, "--fingerprint", gateway.info.fingerprint];
    const proof = ["--admin-token", OPENSC_MODULE, "--name", "metal", "--pin-file", pinFile];
    const env = { ...process.env, ...card.env };
    const enroll = (...more: string[]) =>
      capture(["sh", AGENT, "enroll", ...trust, ...proof, "--dir", dir, ...more], { env });

    expect((await enroll("--key-id", "03")).stderr).toContain("is not an admin's");
    expect((await enroll("--key-id", "04")).stderr).toContain("signs without the PIN");
    Object.assign(env, { PATH: withNewerIds() });
    expect((await enroll("--key-id", "04")).stderr).toContain("signs without the PIN");
    await card.set({ tries: 1 });
    expect((await enroll()).stderr).toContain("One more wrong PIN locks this token");
    await card.set({ tries: 0 });
    expect((await enroll()).stderr).toContain("is locked");
    expect([(await card.set({ tries: 2 })).pinsSent, listNodes(folder)]).toEqual([0, []]);

    expect(await enroll()).toMatchObject({ code: 0, stderr: expect.stringContaining("touch it") });
    expect([(await card.state()).pinsSent, listNodes(folder).length]).toEqual([1, 1]);
  });
});
