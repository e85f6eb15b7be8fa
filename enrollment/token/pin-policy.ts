/* Finds a key that works without the PIN. pkcs11-tool always logs in before it signs, so trying the key shows nothing. */
import { X509Certificate } from "node:crypto";
import type { Environment } from "../../core/home";
import { type Slot, runProgram, runTool } from "./tool";
import { TokenBusyError } from "./types";

const SELECT_PIV = "00A4040005A00000030800";
const PIV_KEY_SLOTS = [0x9a, 0x9c, 0x9d, 0x9e, ...Array.from({ length: 20 }, (_, retired) => 0x82 + retired)];
/** In the answer to Yubico's GET METADATA: the algorithm, and then the policies, of which the PIN's is `never`. */
const PIN_NEVER = /^0101..020201/;
/** Such as `0102`, which OpenSC 0.27 prints as `258 (0x01:02)`. */
const LISTED_ID = /^ +ID: +(?:\d+ \(0x)?([0-9a-f:]+)/gm;

/** @throws TokenBusyError */
export async function worksWithoutPin(
  env: Environment,
  module: string,
  slot: Slot,
  key: { id: string; certificate: string },
): Promise<boolean> {
  if (!slot.flags.includes("login required")) return true;
  // PKCS#11 hides a key that needs the PIN until the login. The one in PIV's slot 9e shows.
  const args = ["--slot", slot.id, "--list-objects", "--type", "privkey"];
  const { ok, output, errorText } = await runTool(env, module, args);
  if (!ok) throw new TokenBusyError(errorText);
  const shown = [...output.toString().matchAll(LISTED_ID)].map(([, id = ""]) => id.replace(/:/g, ""));
  if (shown.includes(key.id)) return true;
  return /yubi/i.test(slot.reader) && hasPolicyNever(env, slot, key.certificate);
}

/** OpenSC does not know a YubiKey's PIN policy. The YubiKey tells it from firmware 5.3 on, and an older one refuses. */
async function hasPolicyNever(env: Environment, slot: Slot, certificate: string): Promise<boolean> {
  const reader = await readerNumber(env, slot);
  if (reader === undefined) return false;
  const commands = [SELECT_PIV, ...PIV_KEY_SLOTS.map((number) => `00F700${number.toString(16)}00`)];
  const args = ["--reader", reader, ...commands.flatMap((command) => ["--send-apdu", command])];
  const answers = answersIn(await openscTool(env, args));
  // Modules number the slots differently, so the key is known by its modulus.
  const { n = "" } = new X509Certificate(certificate).publicKey.export({ format: "jwk" });
  const modulus = Buffer.from(n, "base64url").toString("hex");
  return answers.some((metadata) => metadata.includes(modulus) && PIN_NEVER.test(metadata));
}

/** PKCS#11 cuts a long name short, and opensc-tool would not know it. A module that bypasses pcscd has no reader here. */
async function readerNumber(env: Environment, { reader }: Slot): Promise<string | undefined> {
  const rows = (await openscTool(env, ["--list-readers"])).split("\n");
  return rows.find((row) => /^\d+ +Yes /.test(row) && row.includes(reader.replace(/\.{3}$/, "")))?.split(" ")[0];
}

async function openscTool(env: Environment, args: readonly string[]): Promise<string> {
  const { ok, output, errorText } = await runProgram(env, "opensc-tool", args);
  if (!ok) throw new TokenBusyError(errorText);
  return output.toString();
}

/** In hex. opensc-tool prints each as lines of up to 16 bytes, followed by the same bytes as text. */
function answersIn(printed: string): string[] {
  return printed
    .split(/^Sending: .*\n/m)
    .map((answer) => (answer.match(/^(?:[0-9A-F]{2} ){1,16}/gm) ?? []).join("").replaceAll(" ", "").toLowerCase());
}
