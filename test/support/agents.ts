import { execFileSync, spawn } from "node:child_process";
import { createHash, generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll } from "vitest";
import { fields } from "../../core/key-pair";
import { scratch } from "./tenants";

const stops: (() => void)[] = [];
afterAll(() => stops.forEach((stop) => stop()));

export function keyOfType(type: string, passphrase = "") {
  const path = join(scratch(), "id");
  const size = type === "rsa" ? ["-b", "2048"] : [];
  execFileSync("ssh-keygen", ["-q", "-t", type, ...size, "-a", "1", "-N", passphrase, "-C", "", "-f", path]);
  return { path, passphrase, publicKey: readFileSync(`${path}.pub`, "utf8").trim() };
}

/** OpenSSH's agent, holding these keys in this order. Answers the variable that names it. */
export async function startAgent(keys: { path: string; passphrase?: string }[]) {
  const folder = scratch();
  const env = { SSH_AUTH_SOCK: join(folder, "agent") };
  const agent = spawn("ssh-agent", ["-D", "-a", env.SSH_AUTH_SOCK]);
  stops.push(() => agent.kill());
  await once(agent.stdout, "data");
  const SSH_ASKPASS = join(folder, "askpass");
  writeFileSync(SSH_ASKPASS, '#!/bin/sh\necho "$PASSPHRASE"\n', { mode: 0o700 });
  for (const { path, passphrase: PASSPHRASE } of keys) {
    const asking = { SSH_ASKPASS, SSH_ASKPASS_REQUIRE: "force", PASSPHRASE };
    execFileSync("ssh-add", ["-q", path], { env: { PATH: process.env.PATH, ...env, ...asking } });
  }
  return env;
}

const sha256 = (data: Buffer | string) => createHash("sha256").update(data).digest();
const mpint = (bytes: Buffer): Buffer =>
  bytes[0]! >= 0x80 ? Buffer.concat([Buffer.of(0), bytes]) : bytes[0] === 0 ? mpint(bytes.subarray(1)) : bytes;

/** A FIDO key in software, after OpenSSH's PROTOCOL.u2f, with the two files that ssh-keygen would write for it. */
export function securityKey(kind: "ed25519" | "ecdsa" = "ed25519") {
  const isEd = kind === "ed25519";
  const pair = isEd ? generateKeyPairSync("ed25519") : generateKeyPairSync("ec", { namedCurve: "P-256" });
  const type = isEd ? "sk-ssh-ed25519@openssh.com" : "sk-ecdsa-sha2-nistp256@openssh.com";
  const point = pair.publicKey.export({ format: "der", type: "spki" }).subarray(isEd ? -32 : -65);
  const blob = fields(type, ...(isEd ? [] : ["nistp256"]), point, "ssh:");
  const publicKey = `${type} ${blob.toString("base64")}`;

  const body = Buffer.concat([Buffer.alloc(8), blob, Buffer.of(1), fields("handle", "", "")]);
  const padded = Buffer.concat([body, Buffer.of(1, 2, 3, 4, 5, 6, 7).subarray(0, (8 - (body.length % 8)) % 8)]);
  const header = Buffer.concat([Buffer.from("openssh-key-v1\0"), fields("none", "none", ""), Buffer.of(0, 0, 0, 1)]);
  const lines = Buffer.concat([header, fields(blob, padded)])
    .toString("base64")
    .replace(/.{70}(?=.)/g, "$&\n");
  const path = join(scratch(), "id_sk");
  writeFileSync(path, `-----BEGIN OPENSSH PRIVATE KEY-----\n${lines}\n-----END OPENSSH PRIVATE KEY-----\n`, {
    mode: 0o600,
  });
  writeFileSync(`${path}.pub`, `${publicKey}\n`);

  const key = {
    ...{ path, publicKey, blob },
    touches: 0,
    isPluggedIn: true,
    sign(data: Buffer) {
      const flagsAndCounter = Buffer.of(1, 0, 0, 0, ++key.touches);
      const message = Buffer.concat([sha256("ssh:"), flagsAndCounter, sha256(data)]);
      const raw = sign(isEd ? null : "sha256", message, { key: pair.privateKey, dsaEncoding: "ieee-p1363" });
      const signature = isEd ? raw : fields(mpint(raw.subarray(0, 32)), mpint(raw.subarray(32)));
      return Buffer.concat([fields(type, signature), flagsAndCounter]);
    },
  };
  return key;
}

/** OpenSSH's own agent signs with a security key only through a real device. */
export async function startSecurityKeyAgent(keys: ReturnType<typeof securityKey>[]) {
  const answer = (request: Buffer) => {
    const listed = keys.map(({ blob }) => fields(blob, ""));
    if (request[0] === 11) return Buffer.concat([Buffer.of(12, 0, 0, 0, keys.length), ...listed]);
    const key = request[0] === 13 && keys.find(({ blob }) => request.subarray(5, 5 + blob.length).equals(blob));
    if (!key || !key.isPluggedIn) return Buffer.of(5);
    return Buffer.concat([Buffer.of(14), fields(key.sign(request.subarray(9 + key.blob.length, -4)))]);
  };
  const server = createServer((socket) => {
    let pending = Buffer.alloc(0);
    socket.on("error", () => undefined);
    socket.on("data", (chunk: Buffer) => {
      pending = Buffer.concat([pending, chunk]);
      if (pending.length < 4 || pending.length < 4 + pending.readUInt32BE()) return;
      socket.write(fields(answer(pending.subarray(4))));
      pending = Buffer.alloc(0);
    });
  });
  const env = { SSH_AUTH_SOCK: join(scratch(), "agent") };
  await once(server.listen(env.SSH_AUTH_SOCK), "listening");
  stops.push(() => server.close());
  return env;
}
