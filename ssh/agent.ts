/** A client of ssh-agent's protocol (draft-miller-ssh-agent). ssh2's own drops security keys, and cuts their signatures short. */
import { connect } from "node:net";
import { messageOf } from "../core/errors";
import { fields } from "../core/key-pair";
import { blobOf, fingerprintOf, isSecurityKey } from "../spec/ssh-keys";
import { SshError } from "./errors";
import { loginScope } from "./scope";

const [REQUEST_IDENTITIES, SIGN_REQUEST, SIGN_RESPONSE] = [11, 13, 14];
const RSA_FLAGS: Record<string, number> = { sha256: 2, sha512: 4 };
/** For a person to touch a key or to answer the agent's question. Meanwhile the agent answers nobody else either. */
export const AGENT_TIMEOUT_MS = 60_000;

/** The answer's type, then its contents. */
async function ask(publicKey: string, request: Buffer, signal: AbortSignal): Promise<Buffer> {
  const { env } = loginScope();
  // The engine gets the socket under a name of our own, which the command plugin does not read.
  const path = env.SSH_AUTH_SOCK || env.HIVEFORGE_AGENT_SOCKET;
  const noAgent = (cause: string): SshError =>
    new SshError(
      "agent",
      `The key ${fingerprintOf(publicKey)} must come from your SSH agent, and ${cause}. ` +
        'Start one with `eval "$(ssh-agent)"`, and add the key with `ssh-add FILE`.',
    );
  if (!path) throw noAgent("SSH_AUTH_SOCK is not set");
  try {
    const socket = connect({ path, signal });
    socket.write(fields(request));
    let answer = Buffer.alloc(0);
    for await (const chunk of socket) {
      answer = Buffer.concat([answer, chunk as Buffer]);
      if (answer.length > 4 && answer.length >= 4 + answer.readUInt32BE()) return answer.subarray(4);
    }
    throw new Error("it hung up");
  } catch (error) {
    throw noAgent(`none answers at SSH_AUTH_SOCK (${signal.aborted ? "timed out" : messageOf(error)})`);
  }
}

export async function requireInAgent(publicKey: string): Promise<void> {
  const listed = await ask(publicKey, Buffer.of(REQUEST_IDENTITIES), AbortSignal.timeout(AGENT_TIMEOUT_MS));
  if (listed.includes(fields(blobOf(publicKey)))) return;
  const fix = "Add it with `ssh-add FILE`. `ssh-add -l` lists the keys that it has.";
  throw new SshError("agent", `Your SSH agent does not hold the key ${fingerprintOf(publicKey)}. ${fix}`);
}

export function notSigned(publicKey: string): SshError {
  const fix = isSecurityKey(publicKey)
    ? "Plug the security key in, run again, and touch it when it blinks. If it has a PIN, the agent needs SSH_ASKPASS."
    : "Run again, and allow the use of the key if the agent asks.";
  return new SshError("agent", `Your SSH agent did not sign with the key ${fingerprintOf(publicKey)}. ${fix}`);
}

/** All that follows the algorithm's name in the signature: its length, itself, and a security key's flags and counter. */
export async function signWithAgent(
  publicKey: string,
  data: Buffer,
  { hash = "", signal }: { hash?: string; signal: AbortSignal },
): Promise<Buffer> {
  const flags = Buffer.of(0, 0, 0, RSA_FLAGS[hash] ?? 0);
  const answer = await ask(
    publicKey,
    Buffer.concat([Buffer.of(SIGN_REQUEST), fields(blobOf(publicKey), data), flags]),
    signal,
  );
  if (answer[0] !== SIGN_RESPONSE) throw notSigned(publicKey);
  const signature = answer.subarray(5);
  return signature.subarray(4 + signature.readUInt32BE());
}
