/** Secure Boot signatures, through sbsigntool. Whatever it needs as a file goes beside the image. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Environment } from "../../core/home";
import type { Token } from "../token/pkcs11";
import { runTool, ToolError, type Tool } from "./tools";

export type SigningToken = Pick<Token, "certificate" | "reference">;

// With the PIN in the key's URI, as the engine's manual has it, every user could read it in the list of processes.
const ENGINE_CONFIG = `openssl_conf = init
[init]
engines = engines
[engines]
pkcs11 = pkcs11
[pkcs11]
MODULE_PATH = $ENV::HIVEFORGE_SIGNING_MODULE
PIN = $ENV::HIVEFORGE_SIGNING_PIN
init = 0
`;

/** Whether one of `signers`, or a certificate that one of them issued, signed the image as it is now. */
export async function isSignedBy(image: string, signers: readonly string[]): Promise<boolean> {
  return beside(image, async (folder) => {
    for (const signer of signers) {
      await writeFile(join(folder, "signer.pem"), signer);
      if (await succeeds("sbverify", ["--cert", join(folder, "signer.pem"), image])) return true;
    }
    return false;
  });
}

/** Writes a signature of the image to a file of its own. */
export async function signDetached(
  image: string,
  token: SigningToken,
  output: string,
  env: Environment,
): Promise<void> {
  const { module, uri, pin } = token.reference();
  await beside(image, async (folder) => {
    const [config, certificate] = [join(folder, "openssl.cnf"), join(folder, "signer.pem")];
    await writeFile(config, ENGINE_CONFIG);
    await writeFile(certificate, token.certificate);
    const settings = { OPENSSL_CONF: config, HIVEFORGE_SIGNING_MODULE: module, HIVEFORGE_SIGNING_PIN: pin.reveal() };
    const args = ["--engine", "pkcs11", "--key", uri, "--cert", certificate, "--detached", "--output", output, image];
    await runTool("sbsign", args, { env: { ...env, ...settings }, timeoutMs: 120_000 }).catch((error: Error) => {
      if (!(error instanceof ToolError)) throw error;
      throw new Error(`${error.message}\nSigning needs the token, and Debian's package libengine-pkcs11-openssl.`);
    });
  });
}

/** Puts a detached signature into the image. False if the file holds no signature. */
export function attachSignature(image: string, signature: string): Promise<boolean> {
  return succeeds("sbattach", ["--attach", signature, image]);
}

function succeeds(tool: Tool, args: string[]): Promise<boolean> {
  return runTool(tool, args).then(
    () => true,
    (error: unknown) => (error instanceof ToolError ? false : Promise.reject(error)),
  );
}

/** Gives `work` a temporary folder on the same file system as `path`. */
export async function beside<T>(path: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(dirname(path), ".work-"));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}
