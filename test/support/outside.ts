import { createHash } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { lab, run } from "./lab";
import { fromPeer, openPorts, scratch, sshFromPeer } from "./tenants";

const sha256 = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
const MANIFEST = "application/vnd.oci.image.manifest.v1+json";

/** Pushes a one-layer image from another machine. Answers the status of the first refusal, or of the manifest. */
export async function pushImage(host: string, login?: { user: string; password: string }) {
  const folder = scratch();
  writeFileSync(join(folder, "login"), login ? `user = ${JSON.stringify(`${login.user}:${login.password}`)}` : "");
  const send = async (method: string, url: string, type: string, body: Buffer) => {
    writeFileSync(join(folder, "body"), body);
    const flags = ["-K", join(folder, "login"), "-o", "/dev/null", "-w", "%{http_code} %header{location}"];
    const { stdout } = await fromPeer(
      ...flags,
      "-X",
      method,
      "-H",
      `Content-Type: ${type}`,
      "--data-binary",
      `@${folder}/body`,
      url,
    );
    return { status: Number(stdout.split(" ")[0]), location: stdout.split(" ")[1]! };
  };
  const tar = Buffer.alloc(1024);
  const layer = gzipSync(tar);
  const config = Buffer.from(
    JSON.stringify({ architecture: "amd64", os: "linux", rootfs: { type: "layers", diff_ids: [sha256(tar)] } }),
  );
  const repository = `https://${host}/v2/challenge`;
  for (const blob of [layer, config]) {
    const upload = await send("POST", `${repository}/blobs/uploads/`, "text/plain", Buffer.alloc(0));
    if (upload.status !== 202) return upload.status;
    const stored = await send("PUT", `${upload.location}&digest=${sha256(blob)}`, "application/octet-stream", blob);
    if (stored.status !== 201) return stored.status;
  }
  const part = (kind: string, blob: Buffer) => ({
    mediaType: `application/vnd.oci.image.${kind}`,
    digest: sha256(blob),
    size: blob.length,
  });
  const manifest = {
    schemaVersion: 2,
    mediaType: MANIFEST,
    config: part("config.v1+json", config),
    layers: [part("layer.v1.tar+gzip", layer)],
  };
  return (await send("PUT", `${repository}/manifests/1`, MANIFEST, Buffer.from(JSON.stringify(manifest)))).status;
}

export const operatorKey = () => lab().env.HIVEFORGE_AUTHORIZED_KEY!.replace(/\.pub$/, "");

/** What another machine must see of an all-in-one server with the default app. */
export async function expectServingAndHardened(tenant: {
  domain: string;
  address: string;
  sshPort: number;
  registry: { user: string; password: string };
}) {
  const { domain, address, sshPort, registry } = tenant;
  expect((await fromPeer("-o", "/dev/null", "-w", "%{http_code}", `https://${domain}/`)).stdout).toBe("200");
  expect((await fromPeer("-o", "/dev/null", "-w", "%{http_code}", `https://${domain}/setup`)).stdout).toBe("302");
  expect(await pushImage(`registry.${domain}`, registry)).toBe(201);
  expect(await pushImage(`registry.${domain}`)).toBe(401);
  expect(await pushImage(`registry.${domain}`, { ...registry, password: "not-the-password" })).toBe(401);

  // Something listens on 9999, so only a firewall can be what closes it.
  await lab().guestExec(address, [
    "systemd-run",
    "--unit=canary",
    "python3",
    "-m",
    "http.server",
    "-d",
    "/srv",
    "9999",
  ]);
  const open = await openPorts(address, [22, 80, 443, 2019, 2222, 5000, 5001, 8000, 9999]);
  await lab().guestExec(address, ["systemctl", "stop", "canary"]);
  expect(open).toEqual([sshPort, 80, 443].sort((a, b) => a - b));

  expect((await sshFromPeer(`ops@${address}`, sshPort, operatorKey(), "sudo id -u")).stdout).toBe("0\n");
  await expectStrictSshd(address, sshPort);
  await lab().guestExec(address, ["install", "-Dm600", "/home/ops/.ssh/authorized_keys", "/root/.ssh/authorized_keys"]);
  expect((await sshFromPeer(`root@${address}`, sshPort, operatorKey(), "true")).stderr).toContain(
    "Permission denied (publickey)",
  );
  const settings = [
    "PubkeyAuthentication=no",
    "BatchMode=yes",
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
  ];
  const byPassword = await run(
    ["ssh", "-F", "none", ...settings.flatMap((each) => ["-o", each]), "-p", `${sshPort}`, `ops@${address}`],
    { from: "peer" },
  );
  // The list in brackets is every method that the server offers.
  expect(byPassword.stderr).toContain("Permission denied (publickey).");
}

/** Every file under a folder, as one text. */
export function textUnder(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
    .join("\n");
}

/** The names of the places in which a secret stands, plain or in base64. */
export function leaks(secrets: string[], places: Record<string, string>) {
  const forms = secrets.flatMap((secret) => {
    const aligned = [0, 1, 2].map((skip) => Buffer.from(secret.slice(skip)).toString("base64").slice(0, -4));
    return [secret, ...aligned];
  });
  return Object.keys(places).filter((name) => forms.some((form) => places[name]!.includes(form)));
}

/** A created server's sshd has none of the algorithms that ssh-audit fails, and opens no way back to the operator. */
export async function expectStrictSshd(address: string, sshPort: number) {
  // Read from the log of a login that succeeds, since fail2ban counts one that fails.
  const { code, stderr } = await sshFromPeer(
    `ops@${address}`,
    sshPort,
    operatorKey(),
    "-vv",
    "-R0:127.0.0.1:9",
    "true",
  );
  expect(code).toBe(0);
  const proposal = /peer server KEXINIT proposal[^]*?first_kex_follows/.exec(stderr)![0];
  expect(proposal).not.toMatch(/nistp|sha1/);
  expect(stderr).toContain("remote port forwarding failed");
}
