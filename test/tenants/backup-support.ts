import { createHash, randomUUID } from "node:crypto";
import { expect } from "vitest";
import type { Credentials } from "../../tenants/types";
import { run } from "../support/lab";
import { BASE, fromPeer, hiveforgeJson, onGuest } from "../support/tenants";

/** The app's container, in a script on its server. */
export const APP = '"$(docker ps -q --filter label=com.docker.compose.service=app)"';

/** A container that has just been started takes a moment to answer. */
async function fetchPatiently(...args: string[]) {
  const { code, stdout, stderr } = await fromPeer("--fail", "--retry", "5", ...args);
  expect(code, stderr).toBe(0);
  return stdout;
}

export const pageOf = (slug: string) => fetchPatiently(`https://${slug}.${BASE}/`);

async function registryOf(slug: string) {
  const { host, user, password } = (await hiveforgeJson<Credentials>(["credentials", slug])).result.registry!;
  return (path: string, ...args: string[]) =>
    fetchPatiently("-u", `${user}:${password}`, ...args, `https://${host}${path}`);
}

export async function pushBlob(slug: string) {
  const ask = await registryOf(slug);
  const content = `layer ${randomUUID()}`;
  const digest = `sha256:${createHash("sha256").update(content).digest("hex")}`;
  const started = await ask("/v2/challenge/blobs/uploads/", "-X", "POST", "-i");
  const { pathname, search } = new URL(/^location: (\S+)/im.exec(started)![1]!, "https://registry.test");
  const body = ["-H", "Content-Type: application/octet-stream", "--data-binary", content];
  await ask(`${pathname}${search}&digest=${digest}`, "-X", "PUT", ...body);
  return { content, digest };
}

export const fetchBlob = async (slug: string, digest: string) =>
  (await registryOf(slug))(`/v2/challenge/blobs/${digest}`);

/** The fingerprint of the certificate that another machine is shown for a name. */
export async function servedCertificate(name: string, address: string) {
  const script = 'openssl s_client -connect "$2:443" -servername "$1" </dev/null | openssl x509 -noout -fingerprint';
  const { code, stdout, stderr } = await run(["sh", "-c", script, "-", name, address], { from: "peer" });
  expect(code, stderr).toBe(0);
  return stdout;
}

/** What makes a tenant the one that its users know, read from the running services. */
export async function identityOf(slug: string, app: string, edge = app) {
  const secrets = "echo $SERVER_SECRET $SECRET_KEY $REGISTRY_PASS $PRESET_ADMIN_PASSWORD";
  return {
    secrets: (await onGuest(app, `docker exec ${APP} sh -c '${secrets}'`)).split(" "),
    vpnKey: await onGuest(edge, "wg show wg0 public-key"),
    appCertificate: await servedCertificate(`${slug}.${BASE}`, app),
    registryCertificate: await servedCertificate(`registry.${slug}.${BASE}`, edge),
  };
}

export const filesHolding = (address: string, text: string) =>
  onGuest(
    address,
    `grep -rlsF -D skip ${text} /etc /root /home /opt /tmp /var/log /var/lib/forge /run/forge /usr/local || :`,
  );

/** The working files of a backup or a restore that are still on a server. A backup's copy lasts as long as its program. */
export const leftBehind = (address: string) =>
  onGuest(
    address,
    `find /etc /opt /var/lib/caddy /var/lib/docker/volumes /var/lib/forge -name '.*.forge-[no]*' -prune -print -o -path /var/lib/forge/hold -print
    pgrep -af 'python3 .*/backup-program' || :`,
  );
