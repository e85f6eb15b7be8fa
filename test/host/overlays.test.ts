import fc from "fast-check";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { checkUserData } from "../../host/cloud-init";
import { lintOverlay } from "../../host/cloud-init/lint";
import { parse as parseTenant, problemsOf, SEEDED } from "../spec/helpers";
import { OTHER_FORMS, planOf, userDataOf } from "./plans";

const withOverlay = (overlay: unknown) => ({ servers: [{ cloud: "hetzner", cloudInit: { overlay } }] });
const problems = (overlay: unknown) =>
  problemsOf(() => checkUserData(parseTenant(withOverlay(overlay)))).map((problem) =>
    problem.replace("servers[0].cloudInit.overlay.", ""),
  );
/** The user-data, without the command that holds the fingerprint. */
function dataOf(overlay: unknown) {
  const data = parse(userDataOf(planOf(withOverlay(overlay))).text, { version: "1.1" });
  return { ...data, runcmd: data.runcmd.slice(0, -1) };
}

it.each([
  "users: [default]",
  "users: default",
  "users: { default: true }",
  "users: [{ name: ops, shell: /bin/bash, sudo: ['ALL=(ALL) NOPASSWD:ALL'] }]",
  "package_update: true\npackage_upgrade: yes\napt_update: true\npackage_reboot_if_required: false",
  "ssh_pwauth: no\ndisable_root: true\nssh_deletekeys: true\nchpasswd: { expire: false }",
  "manage_etc_hosts: true\npreserve_hostname: false\nssh_genkeytypes: [ed25519]",
  "runcmd:\nbootcmd: []\npackages: []",
])("accepts what the base does already, and adds nothing for it: %j", (overlay) => {
  expect(problems(`${overlay}\n`)).toEqual([]);
  expect(dataOf(`${overlay}\n`)).toEqual(dataOf({}));
});

it("brings cloud-init's other forms into those that merge with the base", () => {
  expect(problems(OTHER_FORMS)).toEqual([]);
  const data = dataOf(OTHER_FORMS);
  expect(data.users.slice(1)).toEqual([
    { name: "ann" },
    { name: "bob" },
    { name: "helper", sudo: "ALL=(ALL) NOPASSWD:ALL", uid: 1500, lock_passwd: true, groups: ["adm"] },
    { name: "plain", expiredate: "2099-01-01", inactive: "5" },
  ]);
  expect(data).toMatchObject({
    groups: [{ admins: ["root", "sys"] }],
    swap: { size: "auto", maxsize: "2G" },
    ntp: {},
    mounts: [["/dev/sdb", "/data", "ext4", "defaults,nofail", "0", "2"], ["swap"]],
    apt: { conf: expect.stringMatching(/Install-Recommends[^]*Acquire::Retries/) },
    ca_certs: { trusted: ["certificate"] },
  });
  expect(data.packages.slice(-2)).toEqual(["htop", "tree"]);
  expect(data.runcmd).toContainEqual(["sleep", "1"]);
  expect(dataOf({ users: { ann: { shell: "/bin/sh" }, bob: true, eve: false } }).users.slice(1)).toEqual([
    { name: "ann", shell: "/bin/sh" },
    { name: "bob" },
  ]);
});

it.each<[object, RegExp]>([
  [{ snap: { commands: ["snap list"] } }, /^snap: .*Add snapd to `packages`, and run snap in `runcmd`/],
  [{ ssh_authorized_keys: ["k"] }, /^ssh_authorized_keys: .*`authorizedKey`/],
  [{ hostname: "web" }, /^hostname: .*slug/],
  [{ package_upgrade: false }, /^package_upgrade: .*always upgrades/],
  [{ wireguard: {} }, /^wireguard: .*`vpn.peers`/],
  [{ users: [{ name: "a", "ssh-import-id": ["gh:a"] }] }, /^users\[0\].ssh_import_id: .*keys themselves/],
  [{ users: [{ name: "a", passwd: "x" }] }, /^users\[0\].passwd: .*by key alone/],
  [{ users: [{ name: "a", shel: "x" }] }, /^users\[0\].shel: .*Did you mean shell\?/],
  [{ users: ["default", { shell: "/bin/sh" }] }, /^users\[1\].name: This key is required/],
  [{ users: [{ name: "default", groups: "adm" }] }, /^users\[0\]: This redefines the user ops/],
  [{ users: [{ name: "a", system: true, ssh_authorized_keys: ["k"] }] }, /no home folder/],
  [{ write_files: [{ path: "/a", source: { uri: "https://a.test" } }] }, /^write_files\[0\].source: .*curl/],
  [{ apt: { sources: { a: { source: "ppa:a/b" } } } }, /^apt.sources.a.source: A PPA is for Ubuntu/],
  [{ apt: { conf: 'APT::Periodic::Enable "0";' } }, /^apt.conf: This turns off security upgrades/],
  [{ packages: [{ snap: ["a"] }] }, /^packages\[0\]: .*Only apt/],
  [{ packages: "htop" }, /^packages: Give this as a list/],
  [{ runcmd: [{ "echo a": "b" }] }, /^runcmd\[0\]: .*Put it in quotes/],
  [{ swap: { size: "2 GB" } }, /^swap.size: .*such as 512M or 2G/],
  [{ power_state: { mode: "reboot" } }, /^power_state: .*`hiveforge reboot`/],
  [{ package_reboot_if_required: true }, /^package_reboot_if_required: .*`hiveforge reboot`/],
])("refuses %j with the way to go", (overlay, message) => {
  expect(problems(overlay)).toEqual([expect.stringMatching(message)]);
});

it.each([
  "reboot",
  ["reboot"],
  "sudo /sbin/reboot -f",
  "apt-get -y install x && reboot",
  "shutdown -r now",
  ["shutdown", "-h", "+1"],
  "systemctl --no-block reboot",
  "systemctl isolate reboot.target",
  "poweroff",
  "init 6",
  "(sleep 5; reboot) &",
  "nohup bash -c 'sleep 5 && reboot' >/dev/null 2>&1 &",
  ["sh", "-ec", "true\nreboot"],
  "if [ -f /var/run/reboot-required ]; then reboot; fi",
  "systemd-run --on-active=30 systemctl reboot",
  "cloud-init-per once again reboot",
  "echo reboot | at now + 1 minute",
  "echo b > /proc/sysrq-trigger",
  "bash <<EOF\nreboot\nEOF",
  "cat >/etc/motd <<EOF\nhello\nEOF\nreboot",
  "/opt/setup.sh",
  "cd /opt && bash ./setup.sh",
])("refuses the restart in %j", (command) => {
  const write_files = [{ path: "/opt/setup.sh", content: "#!/bin/sh\n# Don't wait\n/opt/setup.sh\nreboot\n" }];
  for (const key of ["runcmd", "bootcmd"]) {
    expect(problems({ write_files, [key]: ["true", command] })).toEqual([
      expect.stringMatching(`^${key}\\[1\\]: .*hiveforge reboot`),
    ]);
  }
});

it.each([
  "echo 'please; reboot later' > /etc/motd",
  ["echo", "a; reboot"],
  "echo '0 4 * * 0 root reboot' > /etc/cron.d/weekly",
  "cat > /usr/local/bin/weekly <<'EOF'\nreboot\nEOF",
  "rm -f /var/run/reboot-required # reboot",
  "redis-cli shutdown",
  "shutdown -c",
  "systemctl mask reboot.target",
  "command -v reboot",
  "chmod +x /opt/weekly.sh",
  "ufw default deny incoming && ufw --force enable",
  "sysctl -w net.ipv4.tcp_syncookies=1",
  "usermod -aG docker ops",
])("accepts the command %j", (command) => {
  expect(problems({ write_files: [{ path: "/opt/weekly.sh", content: "reboot\n" }], runcmd: [command] })).toEqual([]);
});

it("words every problem itself, whatever stands at whichever key", () => {
  const valid = parse(OTHER_FORMS) as object;
  const pathsIn = (value: unknown): string[][] =>
    typeof value === "object" && value !== null
      ? Object.entries(value).flatMap(([key, item]) => [[key], ...pathsIn(item).map((path) => [key, ...path])])
      : [];
  const spoiled = fc.tuple(fc.constantFrom(...pathsIn(valid)), fc.jsonValue({ maxDepth: 2 })).map(([path, value]) => {
    const overlay = structuredClone(valid);
    Reflect.set(
      path.slice(0, -1).reduce((parent, key) => Reflect.get(parent, key), overlay),
      path.at(-1)!,
      value,
    );
    return overlay as Record<string, unknown>;
  });
  const messages = fc.sample(spoiled, { ...SEEDED, numRuns: 3000 }).flatMap((overlay) => lintOverlay(overlay));
  expect(messages.length).toBeGreaterThan(1500);
  // The library's messages start like this, and none ends in a full stop.
  const isOurs = (message: string) => /[.?]$/.test(message) && !/^(Invalid|Too |Unrecognized)|expected/.test(message);
  expect(messages.filter(({ message }) => !isOurs(message))).toEqual([]);
});
