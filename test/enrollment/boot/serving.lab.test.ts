import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { sha256Hex } from "../../../core/digest";
import { capture, run } from "../../../core/process";
import { waitFor } from "../../../core/retry";
import { type Catalogue, openCatalogue } from "../../../enrollment/boot/catalogue";
import { type ImageFile } from "../../../enrollment/boot/images";
import { servedImages } from "../../../enrollment/boot/served";
import { startTftp } from "../../../enrollment/boot/tftp";
import { ROOT } from "../../cli/support";
import { freePort } from "../../support/serf";
import { describeWithTokens, PIN, Reader, SoftToken } from "../../support/softhsm";
import { buildKey, efiProgram, flipByte, installBootTools, pulled, scratch } from "./support";

const TFTP_NOT_FOUND = 68;

const generation = (name: string, path: string): ImageFile => ({ name, kind: "generation", path });
const statuses = (catalogue: Catalogue) => Object.fromEntries(catalogue.list().map((it) => [it.name, it.status]));

/** Whether the UDP port can be had. */
async function isFree(port: number): Promise<boolean> {
  const socket = createSocket("udp4").bind(port, "127.0.0.1");
  return once(socket, "listening")
    .then(() => true)
    .catch(() => false)
    .finally(() => socket.close());
}

describeWithTokens("serving boot images", () => {
  let PATH: string;
  let ours: Awaited<ReturnType<typeof buildKey>>;
  beforeAll(async () => {
    PATH = await installBootTools();
    ours = await buildKey("acme builds");
  });

  const built = (images: ImageFile[], folder = pulled(images)) =>
    openCatalogue({ folder, policy: "build", signers: [ours.certificate], approvals: scratch() });

  /** `get` gives what TFTP serves, having checked that the gateway's source gives the same. */
  async function serve(catalogue: Catalogue) {
    const [folder, port] = [scratch(), await freePort()];
    const server = await startTftp({ catalogue, folder, listen: `127.0.0.1:${port}`, env: { PATH } });
    onTestFinished(server.stop);
    const byTftp = async (file: string) => {
      const out = join(scratch(), "got");
      const args = ["-sS", "--noproxy", "*", "--path-as-is", "-o", out, `tftp://127.0.0.1:${port}/${file}`];
      const { code, stderr } = await capture(["curl", ...args]);
      expect([0, TFTP_NOT_FOUND], stderr).toContain(code);
      return code === 0 ? sha256Hex(readFileSync(out)) : undefined;
    };
    const byTls = async (name: string) => {
      const image = await servedImages(catalogue.folder).open(name);
      return image && sha256Hex(await buffer(image.stream));
    };
    const get = async (name: string) => {
      const digest = await byTftp(`${name}.efi`);
      expect(await byTls(name)).toBe(digest);
      return digest;
    };
    return { ...server, folder, port, get, byTftp, byTls };
  }

  it("under build, serves what the organisation's builds signed and nothing else", async () => {
    const good = await ours.sign(await efiProgram("good"));
    const images = [
      generation("good", good),
      generation("unsigned", await efiProgram("unsigned")),
      generation("namesake", await (await buildKey("acme builds")).sign(await efiProgram("namesake"))),
      generation("altered-after-signing", flipByte(await ours.sign(await efiProgram("altered")))),
      generation("swapped", await ours.sign(await efiProgram("swapped"))),
    ];
    const folder = pulled(images);
    copyFileSync(good, join(folder, `${sha256Hex(readFileSync(images[4]!.path))}.efi`));
    const catalogue = await built(images, folder);
    const { get, byTftp } = await serve(catalogue);

    expect(await get("good")).toBe(sha256Hex(readFileSync(good)));
    for (const { name, digest, status } of catalogue.list().slice(1)) {
      expect([name, status, await get(name), await get(digest)]).toEqual([name, "refused", undefined, undefined]);
    }
    expect(catalogue.list()[4]!.reason).toContain("digest");
    expect(await byTftp("catalogue.json")).toBeUndefined();
    await expect(catalogue.approve(catalogue.list()[1]!.digest, {} as never)).rejects.toThrow("policy is build");
  });

  it("stops serving an image that changes while the window is open", async () => {
    const catalogue = await built([generation("one", await ours.sign(await efiProgram("one")))]);
    const { folder, byTftp, byTls } = await serve(catalogue);
    const { digest } = catalogue.list()[0]!;

    flipByte(join(catalogue.folder, `${digest}.efi`));
    expect([await byTls("one"), await byTftp("one.efi")]).toEqual([undefined, digest]);
    flipByte(join(folder, "root/one.efi"));
    writeFileSync(join(folder, "root/stray.efi"), "MZ");
    await waitFor("the copies to go", 60, () => readdirSync(join(folder, "root")).length === 0);
    expect(await byTftp("one.efi")).toBeUndefined();
  });

  it("under provisioner, serves an image once an admin's token has signed it, and while that admin is one", async () => {
    const [reader, otherReader] = [new Reader(), new Reader()];
    const alice = new SoftToken("alice").plug(reader);
    new SoftToken("mallory").plug(otherReader);
    const images = [generation("one", await efiProgram("one")), generation("two", await efiProgram("two"))];
    const [one, two] = images.map(({ path }) => sha256Hex(readFileSync(path))) as [string, string];
    const approvals = join(scratch(), "approvals");
    const spy = scratch();
    writeFileSync(join(spy, "sbsign"), `#!/bin/sh\necho "$@" >>${spy}/args\nexec /usr/bin/sbsign "$@"\n`, {
      mode: 0o755,
    });
    const open = ({ env } = reader) =>
      openCatalogue({
        ...{ folder: pulled(images), policy: "provisioner", signers: [alice.certificate], approvals },
        env: { ...env, PATH: spy },
      });

    await expect((await open(otherReader)).approve(one, await otherReader.unlock())).rejects.toThrow("no admin's");
    const catalogue = await open();
    const { get, folder } = await serve(catalogue);
    expect(statuses(catalogue)).toEqual({ one: "awaiting-approval", two: "awaiting-approval" });
    expect(await get("one")).toBeUndefined();

    const token = await reader.unlock();
    await expect(catalogue.approve(one.slice(0, 12), token)).rejects.toThrow("all 64 digits");
    const { served } = await catalogue.approve(`sha256:${one.toUpperCase()}`, token);
    expect([await get("one"), await get("two"), await get(one)]).toEqual([served!.digest, undefined, undefined]);
    writeFileSync(join(spy, "alice.pem"), alice.certificate);
    await run(["sbverify", "--cert", join(spy, "alice.pem"), join(folder, "root/one.efi")]);
    expect(readFileSync(join(spy, "args"), "utf8")).toContain("--engine pkcs11");
    expect(readFileSync(join(spy, "args"), "utf8")).not.toContain(PIN);

    alice.pull();
    await expect(catalogue.approve(two, token)).rejects.toThrow("Signing needs the token");
    const [approval] = readdirSync(approvals) as [string];
    expect(readFileSync(join(approvals, approval)).length).toBeLessThan(4000);
    copyFileSync(join(approvals, approval), join(approvals, approval.replace(one, two)));
    expect(statuses(await open())).toEqual({ one: "served", two: "awaiting-approval" });

    await catalogue.review([ours.certificate]);
    expect(await get("one")).toBeUndefined();
  });

  it("refuses a port that is taken, and frees its own when it stops", async () => {
    const catalogue = await built([]);
    const { port, stop, folder } = await serve(catalogue);
    const second = startTftp({ catalogue, folder: scratch(), listen: `127.0.0.1:${port}`, env: { PATH } });
    await expect(second).rejects.toThrow("stop any other TFTP server");
    expect(await isFree(port)).toBe(false);
    await stop();
    expect([await isFree(port), existsSync(join(folder, "root"))]).toEqual([true, false]);
  });

  it("ends TFTP, and a transfer under way, when the window is killed", async () => {
    const images = pulled([generation("one", await ours.sign(await efiProgram("one")))]);
    const [folder, port] = [scratch(), await freePort()];
    const options = { folder: images, policy: "build", signers: [ours.certificate], approvals: scratch() };
    const script = `require("./dist/enrollment/boot/catalogue").openCatalogue(${JSON.stringify(options)})
      .then((catalogue) => require("./dist/enrollment/boot/tftp").startTftp({
        catalogue, folder: "${folder}", listen: "127.0.0.1:${port}", env: process.env }))
      .then(() => console.log("serving"))`;
    const window = spawn(process.execPath, ["-"], { cwd: ROOT, env: { PATH }, stdio: ["pipe", "pipe", "inherit"] });
    onTestFinished(() => void window.kill("SIGKILL"));
    window.stdin.end(script);
    await once(window.stdout, "data");

    const client = createSocket("udp4");
    onTestFinished(() => void client.close());
    client.send("\0\x01one.efi\0octet\0timeout\x00255\0", port, "127.0.0.1");
    const [, transfer] = await once(client, "message");
    expect(await isFree(transfer.port)).toBe(false);

    window.kill("SIGKILL");
    await waitFor("TFTP to end", 60, async () => (await isFree(port)) && isFree(transfer.port));
  });
});
