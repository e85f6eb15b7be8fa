import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { pathTo } from "../../core/data";
import type { Problem } from "../../core/errors";
import type { WrittenFile } from "./baseline";
import type { CloudConfig } from "./merge";
import { NO_RESTART } from "./other-keys";
import { readOverlay } from "./read";
import { restartsServer } from "./restarts";
import type { Overlay } from "./schema";
import { decoded } from "./secrets";
import { baseTemplate } from "./templates";

const OWNED_PATHS = [
  /^\/etc\/(ssh|ufw|fail2ban|forge|cloud|pam\.d)(\/|$)/,
  /^\/etc\/(sudoers|passwd|shadow|group|nftables\.conf|default\/(ufw|ssh)|caddy\/Caddyfile|wireguard\/wg0\..*)$/,
  /^\/etc\/(sudoers\.d\/(90-cloud-init-users|zz-forge)|sysctl\.d\/99-forge\.conf|(modprobe|security\/limits)\.d\/forge\.conf|apt\/apt\.conf\.d\/52forge-upgrades)$/,
  /^\/(etc|run|lib|usr\/lib)\/systemd\/system\/(sshd?|ufw|fail2ban|unattended-upgrades|apt-daily[\w-]*)\./,
  /^\/(root|home\/ops)\/\.ssh(\/|$)/,
  /^\/(var\/lib|opt|run)\/forge(\/|$)/,
];

const FIREWALL = "changes the firewall; use `openPorts`";
const SERVICE = "turns off a service of the base";
const WEAKENING_TEXT: [RegExp, string][] = [
  [/\bufw\s+(--?\S+\s+)*(disable|reset|default|allow|limit|delete|insert|prepend|route)\b/, FIREWALL],
  [/\b(ip6?tables\S*\s.*(-[FPXI]|--flush|--policy|--insert)|nft\s+(flush|delete))\b/, FIREWALL],
  [
    /\b(systemctl\s.*\b(stop|disable|mask)|apt(-get)?\s.*\b(remove|purge))\b[^;&|\n]*\b(ufw|fail2ban|sshd?|unattended-upgrades)\b/,
    SERVICE,
  ],
  [/\bservice\s+(ufw|fail2ban|sshd?|unattended-upgrades)\s+stop\b/, SERVICE],
  [
    /\/etc\/(ssh\/sshd_config|ufw\/|fail2ban\/|forge\/)|\/(root|home\/ops)\/\.ssh\/authorized_keys/,
    "touches a file of the base",
  ],
  [/\b(chpasswd|(passwd|usermod|userdel|deluser)\s[^;&|\n]*\b(root|ops)\s*($|[;&|]))/m, "changes a login of the base"],
  [/APT::Periodic::(Enable|Unattended-Upgrade|Update-Package-Lists)\s+"0"/i, "turns off security upgrades"],
  [
    /\b(rp_filter|tcp_syncookies|accept_redirects|send_redirects|accept_source_route|kptr_restrict|ptrace_scope|randomize_va_space)\s*=/,
    "sets a kernel setting of the base",
  ],
];

/**
 * What is wrong with an overlay: anything that is not valid, and anything that redefines or weakens the base. It
 * catches mistakes; an overlay runs as root, so it is no defence against its author.
 */
export function lintOverlay(overlay: CloudConfig, path = "cloudInit.overlay"): Problem[] {
  const { overlay: read, problems } = readOverlay(overlay);
  return under(path, read ? weakenings(read) : problems);
}

/** What would make a new server's first boot fail, in an overlay that `lintOverlay` passes. */
export function firstBootFailures(given: CloudConfig, path: string): Problem[] {
  const { overlay = {} } = readOverlay(given);
  const problems: Problem[] = [];
  const files = (overlay.write_files ?? []).map(({ path, content = "", encoding }): [string, string] => [
    posix.normalize(path),
    decoded(content, encoding),
  ]);
  const scripts = new Map(files);
  for (const key of ["runcmd", "bootcmd"] as const) {
    overlay[key]?.forEach((command, index) => {
      if (restartsServer(command, scripts)) problems.push({ path: `${key}[${index}]`, message: NO_RESTART });
    });
  }
  files.forEach(([file, script], index) => {
    const isRunByCloudInit = file.startsWith("/var/lib/cloud/scripts/");
    if (isRunByCloudInit && restartsServer(script, scripts))
      problems.push({ path: `write_files[${index}]`, message: NO_RESTART });
  });
  overlay.users?.forEach((user, index) => {
    const homeless = (["system", "no_create_home"] as const).find((key) => user[key]);
    const message = `A user with ${homeless} has no home folder to keep keys in. Remove one of the two.`;
    if (homeless && user.ssh_authorized_keys) problems.push({ path: `users[${index}].ssh_authorized_keys`, message });
  });
  for (const [name, { source }] of Object.entries(overlay.apt?.sources ?? {})) {
    const message = "A PPA is for Ubuntu. Give a `deb` line of a repository for Debian, and its `key`.";
    if (source?.startsWith("ppa:")) problems.push({ path: `${pathTo("apt.sources", name)}.source`, message });
  }
  return under(path, problems);
}

function under(parent: string, problems: readonly Problem[]): Problem[] {
  return problems.map(({ path, message }) => ({ path: `${parent}.${path}`, message }));
}

/** Whether an entry of `users` asks only for what the base has. Its `ops` is the default user. */
export function isBaseUser({ name, ...settings }: { name: string }): boolean {
  const [ops] = baseTemplate().users as [CloudConfig];
  const isSame = ([key, value]: [string, unknown]): boolean => isDeepStrictEqual(ops[key], value);
  return (name === "ops" || name === "default") && Object.entries(settings).every(isSame);
}

/** The text without the firewall's defaults and the kernel settings that it only repeats from the base, and without a new group for ops. */
function withoutHarmless(text: string): string {
  const lines = (baseTemplate().write_files as WrittenFile[]).flatMap(({ content }) => content.split("\n"));
  return text
    .replace(/\busermod\s+(-aG|-a\s+-G|--append\s+--groups)\s+[\w,-]+\s+ops\b/g, "")
    .replace(/\bufw\s+default\s+(deny\s+incoming|allow\s+outgoing)\b/g, "")
    .replace(/\b([\w.]{1,64})\s*=\s*(\d+)\b/g, (setting, name, value) =>
      lines.includes(`${name}=${value}`) ? "" : setting,
    );
}

function weakenings(overlay: Overlay): Problem[] {
  const problems: Problem[] = [];
  const refuse = (path: string, reason: string): number =>
    problems.push({ path, message: `This ${reason}. An overlay may add to the base but not weaken it.` });
  const scan = (path: string, text: string): void => {
    const rest = withoutHarmless(text);
    const reason = WEAKENING_TEXT.find(([pattern]) => pattern.test(rest))?.[1];
    if (reason) refuse(path, reason);
  };
  overlay.users?.forEach((user, index) => {
    if (!["ops", "root", "default"].includes(user.name) || isBaseUser(user)) return;
    const instead =
      user.name === "root" ? "" : "; give its keys in `authorizedKey`, and its groups with usermod in `runcmd`";
    refuse(`users[${index}]`, `redefines the user ${user.name === "root" ? "root" : "ops"}${instead}`);
  });
  overlay.write_files?.forEach(({ path, content = "", encoding }, index) => {
    const owned = OWNED_PATHS.some((pattern) => pattern.test(posix.normalize(path)));
    if (owned) refuse(`write_files[${index}]`, `writes ${path}, which hiveforge owns`);
    else scan(`write_files[${index}]`, decoded(content, encoding));
  });
  for (const key of ["runcmd", "bootcmd"] as const) {
    overlay[key]?.forEach((command, index) => scan(`${key}[${index}]`, [command].flat().join(" ")));
  }
  scan("apt.conf", overlay.apt?.conf ?? "");
  overlay.packages?.forEach((name, index) => {
    if (typeof name === "string" && name.endsWith("-")) refuse(`packages[${index}]`, "removes a package");
  });
  return problems;
}
