/* The real OpenSC and pcscd, in front of a stand-in for a YubiKey. SoftHSM has no reader, tries, touch or policies. */
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { capture, run } from "../../core/process";
import { waitFor } from "../../core/retry";
import { installPackages } from "../../lab/system/packages";
import { PIN } from "./softhsm";

export const OPENSC_MODULE = "opensc-pkcs11.so";

/** Without quickack, each of vpcd's commands waits 40 ms for TCP's delayed acknowledgement. */
const ISOLATE = `ip link set lo up
ip route replace table local local 127.0.0.1 dev lo quickack 1
mount --bind "$0" /run
exec "$@"`;

/** Longer than the 64 characters that PKCS#11 shows of it. */
const READER = "Yubico YubiKey OTP+FIDO+CCID [CCID Interface] (00000000012345678)";

export interface PivKey {
  key: string;
  certificate: string;
  pinPolicy?: "never" | "once";
  touchPolicy?: "never" | "always";
}

interface Card {
  keys: Partial<Record<"9a" | "9c" | "9d" | "9e", PivKey>>;
  pin: string;
  tries: number;
  /** In hex, such as 050403. */
  firmware: string;
  plugged: boolean;
  pinsSent: number;
  awaitsTouch: boolean;
}

export async function newPivKey(bits = 2048): Promise<PivKey> {
  const request = ["req", "-x509", "-newkey", `rsa:${bits}`, "-nodes", "-keyout", "-", "-subj", "/CN=alice"];
  const [key, certificate] = (await run(["openssl", ...request])).match(/-----BEGIN[^]+?-----END.*\n/g)!;
  return { key, certificate: certificate! };
}

/** Plugs a card into a reader that only processes with `env` see. It lasts until the test ends. */
export async function plugPivCard(keys: Card["keys"]) {
  await installPackages(["opensc", "pcscd", "vsmartcard-vpcd", "iproute2"], process.env, console.log);
  const folder = mkdtempSync(join(tmpdir(), "hf-piv-"));
  const [sockets, readers, exclusive] = ["run", "readers", "exclusive.conf"].map((name) => join(folder, name)) as [
    string,
    string,
    string,
  ];
  for (const each of [sockets, readers]) mkdirSync(each);
  const vpcd = readFileSync("/etc/reader.conf.d/vpcd", "utf8");
  writeFileSync(join(readers, "vpcd"), vpcd.replace("Virtual PCD", READER));
  writeFileSync(exclusive, "app default { reader_driver pcsc { connect_exclusive = true; } }\n");
  const env = {
    PCSCLITE_CSOCK_NAME: join(sockets, "pcscd/pcscd.comm"),
    HIVEFORGE_PKCS11_MODULE: OPENSC_MODULE,
    XDG_CACHE_HOME: folder,
  };

  const child = fork(join(__dirname, "piv-card.mjs"), [readers], {
    execPath: "unshare",
    execArgv: ["--net", "--mount", "sh", "-ec", ISOLATE, sockets, process.execPath],
  });
  onTestFinished(async () => {
    child.disconnect();
    await once(child, "exit");
    rmSync(folder, { recursive: true, force: true });
  });
  /** Answers with the card as it then is. */
  const set = async (changes: Partial<Card> & { touched?: true }): Promise<Card> => {
    child.send(changes);
    return (await once(child, "message"))[0];
  };
  const tool = ["--module", OPENSC_MODULE];
  const options = { env: { ...process.env, ...env } };
  const listing = async () => (await capture(["pkcs11-tool", ...tool, "-L"], options)).stdout;
  await set({ keys, pin: PIN, plugged: true });
  await waitFor("the card", 120, async () => (await listing()).includes("serial num"));

  /** Another program takes the card for itself, as gpg's scdaemon does. Answers with the way to end that program. */
  async function hold() {
    const holding = { env: { ...options.env, OPENSC_CONF: exclusive } };
    // It gets the card only at a moment when nobody else is connected to it, and then waits for its input.
    const holder = await waitFor("another program to take the card", 120, async () => {
      const attempt = spawn("pkcs11-tool", [...tool, "--hash", "--mechanism", "SHA256"], holding);
      for await (const said of attempt.stderr) if (String(said).includes("Using digest")) return attempt;
    });
    const release = () => void holder.kill();
    onTestFinished(release);
    return release;
  }
  return { env, set, hold, state: () => set({}) };
}
