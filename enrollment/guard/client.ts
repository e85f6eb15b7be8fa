import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { X509Certificate } from "node:crypto";
import { type PeerCertificate, checkServerIdentity } from "node:tls";
import { RequestRefusedError } from "../gateway/message";
import { MAX_RECORD_BYTES } from "../organisation/file";
import { pinOf } from "../trust/certificates";
import { type GuardAddress, tlsNameOf } from "./address";

const ANSWER_MS = 30_000;

export interface GuardCall {
  guard: GuardAddress;
  /** PEM. */
  authority: string;
  path: string;
  /** Makes it a POST with a secret, which is sent only to the key that has this pin. */
  post?: { pin: string; authorization: string; body: string };
  signal: AbortSignal;
}

/** Another guard's answer. @throws RequestRefusedError for a 403, which is that guard's verdict and not a failure to reach it. */
export async function callGuard({ guard, authority, path, post, signal }: GuardCall): Promise<string> {
  signal.throwIfAborted();
  const checkKey = ({ raw }: PeerCertificate): Error | undefined =>
    !post || pinOf(new X509Certificate(raw).publicKey) === post.pin
      ? undefined
      : new Error("its key is not the one that the member list names");
  const call = request({
    ...{ host: guard.host, port: guard.port, servername: tlsNameOf(guard.node), path, ca: authority, agent: false },
    ...(post && { method: "POST", headers: { authorization: post.authorization } }),
    checkServerIdentity: (name, certificate) => checkServerIdentity(name, certificate) ?? checkKey(certificate),
  }).on("error", () => undefined);
  const giveUp = (): void => void call.destroy(new Error("it did not answer in time"));
  const timer = setTimeout(giveUp, ANSWER_MS);
  signal.addEventListener("abort", giveUp);
  try {
    const [response] = (await once(call.end(post?.body), "response")) as [IncomingMessage];
    if (response.statusCode === 403) throw new RequestRefusedError(`${guard.node} refuses ${path}`);
    if (response.statusCode !== 200) throw new Error(`it answered ${response.statusCode} to ${path}`);
    let text = "";
    for await (const chunk of response.setEncoding("utf8")) {
      if ((text += chunk).length > MAX_RECORD_BYTES) throw new Error("its answer is too large");
    }
    return text;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", giveUp);
    call.destroy();
  }
}
