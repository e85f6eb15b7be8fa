import { readFileSync } from "node:fs";
import { utils } from "ssh2";
import { describe, expect, it } from "vitest";
import { securityKey } from "../support/agents";
import { ecPair, ed25519, folder, KEY, keyLine, parse, PRIVATE_KEY, problems, write } from "./helpers";

const rsa = (bits: number) =>
  keyLine("ssh-rsa", Buffer.from([1, 0, 1]), Buffer.from(`00${"c1".repeat(bits / 8)}`, "hex"));
const OTHER = ed25519("other");

describe("authorizedKey", () => {
  it("is text, lines, a path or a list of them, each key kept once", () => {
    write("my ssh-keys file.pub", Buffer.from(`\uFEFF# team\r\n${KEY}\r\n\r\n ${OTHER} \r\n`, "utf16le"));
    for (const authorizedKey of [
      `${KEY}\n${OTHER}\n`,
      [KEY, OTHER, KEY],
      "my ssh-keys file.pub",
      [KEY, "~/my ssh-keys file.pub"],
    ]) {
      expect(parse({ authorizedKey }, { env: { HOME: folder } }).authorizedKey).toEqual([KEY, OTHER]);
    }
  });

  it("may be RSA or ECDSA", () => {
    const keys = [
      rsa(2048),
      ...([256, 384, 521] as const).map((bits) => utils.generateKeyPairSync("ecdsa", { bits }).public),
    ];
    expect(parse({ authorizedKey: keys }).authorizedKey).toEqual(keys);
  });

  it("comes from the environment only when the spec is silent", () => {
    const env = { HIVEFORGE_AUTHORIZED_KEY: write("lab.pub", OTHER) };
    expect(parse({ authorizedKey: undefined }, { env }).authorizedKey).toEqual([OTHER]);
    expect(parse({}, { env }).authorizedKey).toEqual([KEY]);
    expect(problems({ authorizedKey: null }, { env: { HIVEFORGE_AUTHORIZED_KEY: "gone.pub" } })).toEqual([
      expect.stringMatching(/^authorizedKey \(from \$HIVEFORGE_AUTHORIZED_KEY\): .*no such file/),
    ]);
  });

  it.each([undefined, "", []].map((value) => [value]))("may be %j in a dry run alone", (authorizedKey) => {
    expect(parse({ authorizedKey }, { keyOptional: true }).authorizedKey).toEqual([]);
    expect(problems({ authorizedKey })).toEqual([expect.stringMatching(/^authorizedKey: is required/)]);
  });

  it.each([
    [/is a private key/, PRIVATE_KEY],
    [/id_ecdsa: is a private key/, write("id_ecdsa", PRIVATE_KEY)],
    [/holds no key/, write("empty.pub", "\n")],
    [/has options/, `command="ls" ${KEY}`],
    [/DSA/, keyLine("ssh-dss", Buffer.alloc(20))],
    [/under 2048 bits/, rsa(2040)],
    [/damaged/, OTHER.slice(0, -4)],
    [/damaged/, "ssh-ed25519 not*base64"],
    [/damaged/, OTHER.replace("ssh-ed25519", "ssh-rsa")],
    [/damaged/, keyLine("ecdsa-sha2-nistp256", Buffer.from("nistp256"), Buffer.alloc(65, 4))],
    [/not an OpenSSH public key/, OTHER.split(" ")[1]],
    [/two keys on one line/, `${KEY} ${OTHER}`],
    [/ssh-keygen -i/, "---- BEGIN SSH2 PUBLIC KEY ----\nAAAA\n"],
  ])("is refused with %s", (problem, authorizedKey) => {
    expect(problems({ authorizedKey })).toEqual([expect.stringMatching(problem)]);
  });
});

describe("an existing server's keys", () => {
  const server = (keys: object) => ({ servers: [{ ssh: { host: "box", ...keys } }] });

  it("are read in, so that the spec names no path", () => {
    const { private: privateKey } = utils.generateKeyPairSync("ecdsa", { bits: 256 });
    write("login", `\uFEFF${privateKey.replaceAll("\n", "\r\n").trim()}`);
    expect(parse(server({ privateKeyPath: "login" })).servers[0]!.ssh).toStrictEqual({
      host: "box",
      port: 22,
      user: "root",
      upgrade: false,
      privateKey,
    });
  });

  it.each([`${OTHER} root@box`, `[box]:2222,192.0.2.1 ${OTHER}`, `# box:22\nbox ${rsa(2048)}\nbox ${OTHER}\n`])(
    "pin the ed25519 host key of a line (%#)",
    (hostKey) => {
      expect(parse(server({ password: "p", hostKey })).servers[0]!.ssh!.hostKey).toBe(OTHER);
    },
  );

  const locked = { cipher: "aes-256-cbc", passphrase: "secret", format: "pem" } as const;
  const encrypted = { bits: 256, passphrase: "secret", cipher: "aes256-ctr", rounds: 1 } as const;
  const withPassphrase = utils.generateKeyPairSync("ecdsa", encrypted);
  const token = securityKey();

  it.each([
    [{ privateKeyPath: write("id_locked", withPassphrase.private.replaceAll("\n", "\r\n")) }, withPassphrase.public],
    [{ privateKeyPath: token.path }, token.publicKey],
    [{ agentKey: token.path }, token.publicKey],
    [{ agent_key: write("id_other.pub", `${OTHER} me@laptop\r\n`) }, OTHER],
  ])("keep only the public half of a key for the agent (%#)", (keys, publicKey) => {
    const spec = parse(server({ ...keys, jump: { host: "Bastion.Example.", ...keys } }));
    const agentKey = publicKey.trim();
    expect(spec.servers[0]!.ssh).toMatchObject({ agentKey, jump: { host: "bastion.example", port: 22, agentKey } });
    expect(JSON.stringify(spec)).not.toContain("PRIVATE");
    expect(parse(spec)).toEqual(spec);
  });

  it.each([
    [/passphrase.*agentKey/, { privateKey: withPassphrase.private }],
    [/is a security key.*agentKey/, { privateKey: readFileSync(token.path, "utf8") }],
    [/agentKey: is a private key/, { agentKey: PRIVATE_KEY }],
    [/agentKey: holds several/, { agentKey: `${KEY}\n${OTHER}` }],
    [/agentKey: cannot be given with privateKey/, { privateKey: PRIVATE_KEY, agentKey: KEY }],
    [/jump: needs a key/, { password: "p", jump: { host: "bastion" } }],
    [/jump.host: must be an IP address/, { agentKey: KEY, jump: { host: "me@bastion:22" } }],
    [/passphrase/, { privateKey: ecPair.privateKey.export({ type: "sec1", ...locked }) }],
    [/passphrase/, { privateKey: ecPair.privateKey.export({ type: "pkcs8", ...locked }) }],
    [/without .pub/, { privateKeyPath: write("login.pub", KEY) }],
    [/damaged/, { privateKey: PRIVATE_KEY.slice(0, 100) }],
    [/Keep one/, { privateKey: PRIVATE_KEY, privateKeyPath: PRIVATE_KEY }],
    [/hostKey: must be an ed25519 key/, { password: "p", hostKey: rsa(2048) }],
    [/hostKey: holds several/, { password: "p", hostKey: `${KEY}\n${OTHER}` }],
    [/hostKey: is marked as revoked/, { password: "p", hostKey: `@revoked box ${OTHER}` }],
  ])("are refused with %s", (problem, keys) => {
    expect(problems(server(keys))).toEqual([expect.stringMatching(problem)]);
  });
});
