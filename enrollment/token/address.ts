import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import type { TokenAddress } from "./types";

/** OpenSC's module drives a YubiKey's PIV application and a CAC. */
const OPENSC = [
  "/usr/lib/x86_64-linux-gnu",
  "/usr/lib/aarch64-linux-gnu",
  "/usr/lib64",
  "/usr/lib",
  "/Library/OpenSC/lib",
  "/opt/homebrew/lib",
].map((folder) => `${folder}/opensc-pkcs11.so`);

/** What the flags give, else the environment, else OpenSC and the PIV authentication key. */
export function tokenAddress(env: Environment, flags: Partial<TokenAddress> = {}): TokenAddress {
  const module = flags.module || env.HIVEFORGE_PKCS11_MODULE || OPENSC.find((path) => existsSync(path));
  if (!module) {
    throw InputError.at("--module", "OpenSC's module was not found. Install OpenSC, or give the path of another.");
  }
  const keyId = hex("--key-id", flags.keyId || env.HIVEFORGE_PKCS11_KEY_ID || "01");
  const encryptionKeyId = flags.encryptionKeyId || env.HIVEFORGE_PKCS11_ENCRYPTION_KEY_ID || keyId;
  return {
    // A bare name is for the system's loader to find.
    module: module.includes("/") ? resolve(module) : module,
    keyId,
    encryptionKeyId: hex("--encryption-key-id", encryptionKeyId),
    serial: flags.serial || env.HIVEFORGE_PKCS11_SERIAL || undefined,
  };
}

function hex(flag: string, id: string): string {
  if (/^([0-9a-f]{2}){1,64}$/i.test(id)) return id.toLowerCase();
  throw InputError.at(flag, `"${id}" is not a key's id. Give pairs of hex digits, such as 01.`);
}
