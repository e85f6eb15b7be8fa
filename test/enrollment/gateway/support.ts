import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { sha256Hex } from "../../../core/digest";
import { agentScript } from "../../../enrollment/agent/script";
import { type Image, fileNameOf, formatImageList } from "../../../enrollment/boot/images";
import { SERVED_FILE } from "../../../enrollment/boot/served";
import { GATEWAY_NAME, type GatewayConfig } from "../../../enrollment/gateway/contract";
import { startGateway } from "../../../enrollment/gateway/gateway";
import { formatMessage, parseMessage } from "../../../enrollment/gateway/message";
import { createAuthority } from "../../../enrollment/organisation/authority";

export const AGENT = resolve("enrollment/agent/agent.sh");
export const GATEWAY_MAIN = resolve("dist/enrollment/gateway/main.js");
export const HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl";
export const REFUSED = { status: 403, text: "refused\n" };

export const secret = () => randomBytes(32).toString("hex");

/** A window that admits for as long as it is asked. */
export const openFor = (seconds: number) => ({
  closesAt: new Date(Date.now() + seconds * 1000).toISOString(),
  admits: async () => true,
});

export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), "hf-gw-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** A new organisation on loopback, with no tunnel. Its admin alice can mint, but has no key to sign with. */
export async function newConfig(changes: Partial<GatewayConfig> = {}): Promise<GatewayConfig> {
  const [authority, alice] = await Promise.all([createAuthority("Acme"), createAuthority("alice")]);
  return {
    organisation: "Acme",
    window: "first",
    state: { folder: join(scratch(), "state"), auditKey: secret() },
    issuer: { certificate: authority.certificate, key: authority.key.reveal() },
    admins: [{ name: "alice", certificate: alice.certificate }],
    listen: { host: "127.0.0.1", port: 0 },
    tunnel: false,
    ...changes,
  };
}

/** Speaks the protocol to a gateway on loopback, pinning the CA. */
export function clientOf(config: GatewayConfig, port: number) {
  const tls = { host: "127.0.0.1", port, ca: config.issuer.certificate, servername: GATEWAY_NAME };
  const send = (path: string, body?: string, headers: Record<string, string> = {}) =>
    new Promise<{ status: number; text: string }>((resolve, reject) => {
      const method = body === undefined ? "GET" : "POST";
      const call = request({ ...tls, path, method, headers, agent: false }, (response) => {
        let text = "";
        response.on("data", (chunk) => (text += chunk)).on("error", reject);
        response.on("end", () => resolve({ status: response.statusCode!, text }));
      });
      call.on("error", reject).end(body);
    });
  const enroll = (fields: Record<string, string | undefined>) =>
    send("/v1/enroll", formatMessage({ retry: secret(), ...fields }));
  return { tls, send, enroll };
}

/** A gateway in this process. */
export async function open(given?: GatewayConfig) {
  const config = given ?? (await newConfig());
  const gateway = await startGateway({ config, agent: agentScript() }, console.error);
  onTestFinished(() => gateway.close());
  const client = clientOf(config, gateway.info.listening.port);
  const mint = (node: string) => gateway.mint({ node, admin: "alice" });
  const enrolled = async (node: string, fields = {}) =>
    parseMessage((await client.enroll({ token: (await mint(node)).token, ...fields })).text);
  return { config, folder: config.state.folder, gateway, ...client, mint, enrolled };
}

/** A catalogue's folder, in which these are served. */
export function publish(images: { kind: Image["kind"]; name: string; bytes: Buffer }[]) {
  const folder = scratch();
  const listed = images.map(({ kind, name, bytes }) => {
    const image = { kind, name, digest: sha256Hex(bytes), size: bytes.length };
    writeFileSync(join(folder, fileNameOf(image)), bytes);
    return image;
  });
  writeFileSync(join(folder, SERVED_FILE), formatImageList(listed));
  return { images: folder, listed };
}

export function events(folder: string): Record<string, string>[] {
  const lines = readFileSync(join(folder, "audit.jsonl"), "utf8").split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}
