import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { joinScript } from "../../enrollment/agent/script";
import { renderCloudInit } from "../../host/cloud-init";
import { JOIN_BYTES } from "../../host/cloud-init/join";
import { lintOverlay } from "../../host/cloud-init/lint";
import { FIRST_BOOT } from "../../host/cloud-init/payload";
import { roleTemplate } from "../../host/cloud-init/templates";
import { planPhase } from "../../host/phases";
import { filesOf } from "../../host/render";
import { ROLES } from "../../spec/roles";
import { ed25519, folder, PRIVATE_KEY, problemsOf } from "../spec/helpers";
import { FULL_OVERLAY, planOf, userDataOf } from "./plans";

const withOverlay = (overlay: object, server = {}) => planOf({ servers: [{ cloudInit: { overlay }, ...server }] });
const dataOf = (text: string) => parse(text, { version: "1.1" });
const filesIn = (text: string): { path: string; content: string }[] =>
  dataOf(text).write_files.map(({ path, content, encoding }: Record<string, string>) => ({
    path,
    content: encoding === "gz+b64" ? gunzipSync(Buffer.from(content!, "base64")).toString() : content,
  }));
const fileOf = (content: string, more = {}) => ({ write_files: [{ path: "/etc/example", content, ...more }] });

it.for(ROLES)("the %s role's user-data is small, passes the lint and holds hardening's files", (role) => {
  const plan = planOf({ servers: [{ role }] });
  const { text, warnings } = userDataOf(plan);
  expect(warnings).toEqual([]);
  expect(text).toMatch(/^#cloud-config\n/);
  expect(lintOverlay(roleTemplate(role))).toEqual([]);
  const files = filesOf(planPhase("hardening", plan)).map(({ path, content }) => ({ path, content }));
  // First boot has yet to give the server its name.
  expect(filesIn(text).slice(0, -1)).toEqual(files.filter(({ path }) => !path.endsWith("hostname.cfg")));
});

it("keeps room for a cloud token's script, which changes no fingerprint", () => {
  const gateway = { address: `${"g".repeat(253)}:65535`, fingerprint: `sha256//${"A".repeat(43)}=` };
  const script = joinScript({ ...gateway, token: "0".repeat(64) }, ["--ssh-port", "65535"]);
  const plan = planOf({ enrollment: "required" });
  const [without, joining] = [userDataOf(planOf({})), renderCloudInit({ ...plan, secrets: [], joinScript: script })];
  expect(joining.fingerprint).toBe(without.fingerprint);
  expect(joining.warnings).toEqual([]);
  expect(joining.text.length - without.text.length).toBeLessThanOrEqual(JOIN_BYTES);
  expect(dataOf(joining.text).write_files).toContainEqual(
    expect.objectContaining({ permissions: "0600", content: script }),
  );

  const smallest = userDataOf(withOverlay(fileOf("x".repeat(4000)))).text.length - 4000;
  const servers = [{ cloudInit: { overlay: fileOf("x ".repeat((12_000 - smallest) >> 1)) } }];
  expect(userDataOf(planOf({ servers })).warnings).toHaveLength(1);
  expect(() => userDataOf(planOf({ servers, enrollment: "required" }))).toThrow(/with its enrollment.*limit is 12288/);
});

it("appends an overlay's lists as data, and writes the marker after its commands", () => {
  const { text, fingerprint } = userDataOf(withOverlay(FULL_OVERLAY));
  const data = dataOf(text);
  expect(data.packages).toEqual(expect.arrayContaining(["ufw", "caddy", "htop"]));
  expect(data.users.map(({ name }: { name: string }) => name)).toEqual(["ops", "dev", "bot", "guest"]);
  expect(data.write_files.slice(-2)).toEqual(FULL_OVERLAY.write_files);
  expect(data.runcmd.at(-2)).toEqual(["touch", "/tmp/a b"]);
  expect(data.runcmd.at(-1).slice(1, 3)).toEqual(["finish", fingerprint]);
});

it.for([
  ["web", ["22/tcp", "80/tcp", "443/tcp", "51820/udp"]],
  ["internal", ["22/tcp", "51820/udp"]],
  ["db", ["22/tcp", "51820/udp", "from 10.13.13.0/24 to any port 5432 proto tcp"]],
])("the %s profile opens %j on a VPN server", ([firewall, rules]) => {
  const { text } = userDataOf(planOf({ servers: [{ role: "vpn", cloudInit: { firewall } }] }));
  expect(dataOf(text).runcmd[1].slice(3)).toEqual(rules);
});

it("has a fingerprint that follows the inputs and nothing else", () => {
  const fingerprint = (keys: object) => userDataOf(planOf(keys)).fingerprint;
  const edits = [{}, { sshPort: 2222 }, { authorizedKey: ed25519("b") }, { servers: [{ role: "app" }] }];
  const overlaid = { servers: [{ cloudInit: { overlay: { timezone: "UTC" } } }] };
  expect(new Set([...edits, overlaid].map(fingerprint)).size).toBe(5);
  expect(fingerprint({ app: { env: { A: "1" } }, tier: "pro" })).toBe(fingerprint({}));
});

it.for([
  [{ ssh_pwauth: true }, ".ssh_pwauth: The base template owns"],
  [{ chpasswd: { expire: true } }, ".chpasswd: The base template owns"],
  [{ package: ["htop"] }, "Did you mean packages?"],
  [{ packages: "htop" }, ".packages: "],
  [{ users: [{ name: "ops", shell: "/bin/sh" }] }, "redefines the user ops"],
  [{ write_files: [{ path: "/etc//x/../ssh/sshd_config.d/0.conf" }] }, "which hiveforge owns"],
  [{ write_files: [{ path: "/etc/motd", permissions: 420 }] }, ".write_files[0].permissions: Give the mode in quotes"],
  [fileOf(btoa("kernel.kptr_restrict = 0"), { encoding: "b64" }), "kernel setting"],
  [{ runcmd: [["ufw", "--force", "disable"]] }, "changes the firewall"],
  [{ bootcmd: ["systemctl mask --now fail2ban"] }, "turns off a service"],
] as const)("refuses the overlay %j", ([overlay, reason]) => {
  expect(problemsOf(() => userDataOf(withOverlay(overlay)))).toEqual([expect.stringContaining(reason)]);
});

it.for([
  fileOf(PRIVATE_KEY),
  fileOf(gzipSync(PRIVATE_KEY).toString("base64"), { encoding: "gz+b64" }),
  fileOf(`API_TOKEN=${"a1".repeat(20)}`),
  { runcmd: [["agent", "--token", "a1".repeat(20)]] },
  { runcmd: ["echo the-tenants-own"] },
])("refuses a secret without repeating it: %#", (overlay) => {
  const problems = problemsOf(() => renderCloudInit({ ...withOverlay(overlay), secrets: ["the-tenants-own"] }));
  expect(problems).toEqual([expect.stringContaining("can read user-data")]);
  expect(problems[0]).not.toMatch(/a1a1|the-tenants-own|BEGIN/);
});

it("warns over 8 KB, and refuses over the cloud's limit by naming the largest part", () => {
  const sized = (bytes: number, cloud: string) => userDataOf(withOverlay(fileOf("x".repeat(bytes)), { cloud }));
  expect(sized(3000, "linode").warnings).toEqual([expect.stringContaining("the overlay's write_files")]);
  expect(() => sized(7000, "linode")).toThrow(/write_files.*12288/);
  expect(sized(7000, "hetzner").warnings).toHaveLength(1);
  expect(() => sized(12_000, "hetzner")).toThrow("16384");
});

it("has room on Linode for as large an overlay as release 0.1.0 had", () => {
  expect(userDataOf(withOverlay(fileOf("x".repeat(5380)), { cloud: "linode" })).text).toContain("x".repeat(5380));
});

it("compresses its own files when an overlay needs the room", () => {
  const [plain, full] = [{}, fileOf("x".repeat(5000))].map((overlay) => userDataOf(withOverlay(overlay)).text);
  expect(full!.length).toBeLessThan(plain!.length + 5000);
  expect(filesIn(full!).slice(0, -1)).toEqual(filesIn(plain!));
  expect(dataOf(full!).write_files).toContainEqual(
    expect.objectContaining({ path: FIRST_BOOT, encoding: "gz+b64", permissions: "0755" }),
  );
});

it("leaves a default to an overlay that names it, unless it is sshd's", () => {
  const written = (overlay: object) => JSON.stringify(filesIn(userDataOf(withOverlay(overlay)).text));
  const own = written({ runcmd: ["true\nfs.protected_symlinks = 0", "modprobe sctp", "echo LogLevel db.rds.test"] });
  for (const line of ["fs.protected_symlinks=1", "install sctp"]) {
    expect(written({})).toContain(line);
    expect(own).not.toContain(line);
  }
  for (const line of ["fs.protected_hardlinks=1", "install rds", "LogLevel VERBOSE"]) expect(own).toContain(line);
});

it("writes a rendering to a file, and never edits it", () => {
  const outPath = join(folder, "rendered", "user-data");
  const { text, renderPath } = userDataOf(planOf(), { outPath });
  expect(userDataOf(planOf(), { outPath }).renderPath).toBe(renderPath);
  expect(() => userDataOf(planOf({ sshPort: 2222 }), { outPath })).toThrow("never edited");
  expect(readFileSync(renderPath!, "utf8")).toBe(text);
});
