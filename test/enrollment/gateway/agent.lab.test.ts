import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { Readable } from "node:stream";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { capture, run } from "../../../core/process";
import { waitFor } from "../../../core/retry";
import { joinScript } from "../../../enrollment/agent/script";
import { DEFAULT_LIMITS } from "../../../enrollment/gateway/admission";
import { Issuer } from "../../../enrollment/gateway/issuer";
import { GatewayServer } from "../../../enrollment/gateway/server";
import { findNode, listNodes, nodeBySecret } from "../../../enrollment/state";
import { installPackages } from "../../../lab/system/packages";
import { PIN, Reader, SOFTHSM_MODULE, SoftToken, describeWithTokens } from "../../support/softhsm";
import { AGENT, HOST_KEY, events, newConfig, open, publish, scratch } from "./support";

const APPLETS = "sed cat cut tr head tail mv rm mkdir dirname date sleep sync cmp cp sort".split(" ");

/** A machine with what an initrd has, and a record of every command line that the agent runs there. */
function newInitrd(env = {}) {
  const root = scratch();
  const [bin, dir] = [join(root, "bin"), join(root, "node")];
  mkdirSync(bin);
  for (const name of [...APPLETS, "curl", "openssl", "pkcs11-tool"]) {
    const program = APPLETS.includes(name) ? `/bin/busybox ${name}` : `/usr/bin/${name}`;
    writeFileSync(join(bin, name), `#!/bin/sh\necho "${name} $*" >>${root}/commands\nexec ${program} "$@"\n`, {
      mode: 0o755,
    });
  }
  const file = (text: string | Buffer) => {
    const path = join(root, `file ${readdirSync(root).length}`);
    writeFileSync(path, text);
    return path;
  };
  return {
    dir,
    file,
    read: (name: string) => readFileSync(join(dir, name), "utf8").trim(),
    commands: () => readFileSync(join(root, "commands"), "utf8"),
    agent: (...args: string[]) =>
      capture(["/bin/busybox", "sh", AGENT, ...args, "--dir", dir], { env: { ...env, PATH: bin } }),
  };
}

describeWithTokens("the agent", () => {
  beforeAll(() => installPackages(["busybox", "curl", "shellcheck"], process.env, console.log));

  it("passes ShellCheck, as does the script for user-data, which is under 1 KB", async () => {
    const script = joinScript(await (await open()).mint("web"));
    await run(["shellcheck", AGENT, "-"], { input: script });
    expect(script.length).toBeLessThan(1024);
  });

  it("enrolls under busybox with keys of its own, fetches an image, and puts no secret on a command line", async () => {
    const { images, listed } = publish([{ kind: "generation", name: "g1", bytes: Buffer.from("MZ") }]);
    const { mint, config, folder } = await open(await newConfig({ images }));
    const { agent, file, read, dir, commands } = newInitrd();
    const { token, address } = await mint("web");
    const [ca, asNotepadSavesIt] = [
      file(config.issuer.certificate),
      file(Buffer.from(`\ufeff${token}\r\n`, "utf16le")),
    ];

    const enrolled = await agent(
      "enroll",
      "--gateway",
      address,
      "--ca",
      ca,
      "--token-file",
      asNotepadSavesIt,
      "--host-key",
      file(`${HOST_KEY}\r\n`),
    );

    expect(enrolled).toMatchObject({ code: 0 });
    expect(nodeBySecret(folder, read("preboot_secret"))).toMatchObject({ name: "web", sshHostKey: HOST_KEY });
    await run(["openssl", "verify", "-x509_strict", "-CAfile", ca, join(dir, "node.crt")]);
    expect(await run(["openssl", "x509", "-in", join(dir, "node.crt"), "-noout", "-pubkey"])).toBe(
      await run(["openssl", "pkey", "-in", join(dir, "node.key"), "-pubout"]),
    );
    for (const name of ["", ...readdirSync(dir)]) expect(statSync(join(dir, name)).mode & 0o077).toBe(0);

    expect((await agent("images")).stdout).toBe(`generation g1 ${listed[0]!.digest}\n`);
    expect(await agent("fetch", "g1", join(dir, "g1.efi"))).toMatchObject({ code: 0 });
    expect(read("g1.efi")).toBe("MZ");
    expect(commands()).toContain("/v1/enroll");
    for (const secret of [token, read("preboot_secret"), read("wireguard.key")])
      expect(commands()).not.toContain(secret);
  });

  it("does not call it success when an identity that it holds keeps it from using a new token", async () => {
    const { mint, gateway, folder } = await open();
    const { agent, file, dir } = newInitrd();
    const { address, fingerprint } = gateway.info;
    const enroll = (path: string) =>
      agent("enroll", "--gateway", address, "--fingerprint", fingerprint, "--token-file", path);
    const first = file((await mint("web")).token);
    for (const path of [first, first, `${first} shredded`]) expect(await enroll(path)).toMatchObject({ code: 0 });
    writeFileSync(join(dir, "confirmed"), "");
    await gateway.revoke("web");
    const second = file((await mint("web")).token);

    expect(await enroll(second)).toMatchObject({ code: 1, stderr: expect.stringContaining(`remove ${dir}`) });

    rmSync(join(dir, "enrollment"));
    expect(await enroll(second)).toMatchObject({ code: 0 });
    expect([findNode(folder, "web")?.status, existsSync(join(dir, "confirmed"))]).toEqual(["pending", false]);
  });

  it("saves no image that differs from its digest", async () => {
    const config = await newConfig();
    const server = new GatewayServer({
      tls: await (await Issuer.create(config)).forGateway("127.0.0.1"),
      limits: DEFAULT_LIMITS,
      answer: async () => ({ digest: "0".repeat(64), size: 2, stream: Readable.from(["MZ"]) }),
      onRefusal: console.error,
    });
    onTestFinished(() => server.close());
    const { agent, file, dir } = newInitrd();
    const withOldMacLineEnds = file(config.issuer.certificate.replaceAll("\n", "\r"));
    const trust = ["--gateway", `127.0.0.1:${await server.listen(config.listen)}`, "--ca", withOldMacLineEnds];

    const fetched = await agent("fetch", "preboot", join(dir, "image"), ...trust);

    expect(fetched).toMatchObject({ code: 1, stderr: expect.stringContaining("does not match its digest") });
    expect(readdirSync(dir)).toEqual([]);
  });

  it("gets its identity after a lost reply, in the same run or the next", async () => {
    const { mint, tls, folder } = await open();
    let toLose = 2;
    // Until the node is on record, the only bytes to come back are those of the handshake.
    const line = createServer((near) => {
      const far = connect(tls).on("error", () => undefined);
      let requests = 0;
      near
        .on("data", () => requests++)
        .on("error", () => undefined)
        .on("close", () => far.destroy())
        .pipe(far);
      far
        .on("close", () => near.end())
        .on("data", (chunk) => {
          if (near.destroyed) return;
          if (toLose === 0 || requests < 2 || !findNode(folder, "web")) return void near.write(chunk);
          toLose--;
          near.destroy();
        });
    });
    await once(line.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void line.close());
    const { agent, file, read } = newInitrd();
    const { token, fingerprint } = await mint("web");
    const enroll = [
      "enroll",
      "--gateway",
      `127.0.0.1:${(line.address() as AddressInfo).port}`,
      "--fingerprint",
      fingerprint,
      "--token-file",
      file(token),
    ];

    expect(await agent(...enroll, "--wait", "0")).toMatchObject({ code: 1 });
    expect(findNode(folder, "web")?.status).toBe("pending");
    expect(await agent(...enroll)).toMatchObject({ code: 0 });

    expect([toLose, nodeBySecret(folder, read("preboot_secret"))?.name]).toEqual([0, "web"]);
    expect(events(folder).filter(({ event }) => event === "enrolled")).toHaveLength(1);
  });

  it("sends its token to no gateway but the pinned one, and says what is wrong with its options", async () => {
    const [ours, theirs] = [await open(), await open()];
    const { agent, file, dir } = newInitrd();
    const { token, address, fingerprint } = await ours.mint("web");
    const enroll = (...args: string[]) => agent("enroll", "--gateway", address, "--token-file", file(token), ...args);
    const pinned = ["--fingerprint", fingerprint];
    const cases: [string[], number, string][] = [
      [["--fingerprint", theirs.gateway.info.fingerprint], 1, "not the gateway that was pinned"],
      [["--ca", file(theirs.config.issuer.certificate)], 1, "not the gateway that was pinned"],
      [["--ca", file("")], 2, "not PEM"],
      [[], 2, "never taken on trust"],
      [[...pinned, "--token-file", file("hello")], 2, "does not hold a cloud token"],
      [[...pinned, "--host-key", file("ssh-rsa AAAA")], 2, "no ed25519 public key"],
      [[...pinned, "--ssh-port", "70000"], 2, "1 to 65535"],
      [[...pinned, "--token-file", file("0".repeat(64))], 3, "The gateway refused"],
    ];
    for (const [args, code, text] of cases)
      expect(await enroll(...args)).toMatchObject({ code, stderr: expect.stringContaining(text) });
    expect([listNodes(ours.folder), existsSync(join(dir, "enrollment"))]).toEqual([[], false]);
  });

  it("proves itself with an admin's token and its PIN, and with no other", async () => {
    const reader = new Reader();
    const [alice, stranger] = [new SoftToken("alice"), new SoftToken("stranger")];
    const { gateway, folder } = await open(
      await newConfig({ admins: [{ name: "alice", certificate: alice.certificate }] }),
    );
    const { agent, file, commands } = newInitrd(reader.env);
    const { address, fingerprint } = gateway.info;
    const enroll = (pin: string) =>
      agent(
        "enroll",
        "--gateway",
        address,
        "--fingerprint",
        fingerprint,
        "--admin-token",
        SOFTHSM_MODULE,
        "--name",
        "metal",
        "--pin-file",
        file(`${pin}\n`),
      );

    expect((await enroll(PIN)).code).toBe(1);
    stranger.plug(reader);
    expect(await enroll(PIN)).toMatchObject({ code: 3, stderr: expect.stringContaining("not an admin's") });
    expect(commands()).not.toContain("--login");
    stranger.pull();
    alice.plug(reader);
    expect((await enroll("000000")).code).toBe(1);
    expect(listNodes(folder)).toEqual([]);

    expect(await enroll(PIN)).toMatchObject({ code: 0 });
    expect(listNodes(folder)).toMatchObject([{ name: "metal", proof: "admin-token", admin: "alice" }]);
    expect(commands().match(/^pkcs11-tool.*--login/gm)).toHaveLength(2);
    expect(commands()).not.toContain(PIN);

    const options = `--gateway ${address} --fingerprint ${fingerprint} --admin-token ${SOFTHSM_MODULE} --name typed`;
    const atTerminal = spawn("script", ["-qec", `sh ${AGENT} enroll ${options} --dir ${scratch()}`, "/dev/null"], {
      env: { ...process.env, ...reader.env },
    });
    let screen = "";
    atTerminal.stdout.on("data", (text) => (screen += text));
    await waitFor("the prompt", 120, () => screen.includes("enter User PIN"));
    atTerminal.stdin.write(`${PIN}\n`);
    await once(atTerminal, "close");
    expect(findNode(folder, "typed")?.status).toBe("pending");
  });
});
