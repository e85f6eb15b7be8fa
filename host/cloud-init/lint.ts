import { posix } from "node:path";
import { closest } from "fastest-levenshtein";
import type { z } from "zod";
import type { Problem } from "../../core/errors";
import type { CloudConfig } from "./merge";
import { type Overlay, overlaySchema } from "./schema";
import { decoded } from "./secrets";
import { baseTemplate } from "./templates";

/** Keys that undo the base without being among its own. */
const WEAKENING = new Set([
  ...["password", "chpasswd", "user", "ssh_authorized_keys", "ssh_keys", "ssh_deletekeys"],
  ...["disable_root_opts", "system_info", "merge_how", "merge_type", "output", "power_state", "fqdn"],
  ...["cloud_init_modules", "cloud_config_modules", "cloud_final_modules", "package_reboot_if_required"],
]);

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
  const parsed = overlaySchema.safeParse(overlay);
  const problems = parsed.success ? weakenings(parsed.data) : parsed.error.issues.flatMap(explain);
  return problems.map((problem) => ({ ...problem, path: `${path}${problem.path}` }));
}

function explain(issue: z.core.$ZodIssue): Problem[] {
  const path = issue.path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
  if (issue.code !== "unrecognized_keys") return [{ path, message: issue.message }];
  const allowed = Object.keys(overlaySchema.shape);
  return issue.keys.map((key) => {
    const owned = path === "" ? WEAKENING.has(key) || key in baseTemplate() : path === ".apt" && key === "conf";
    if (owned) return { path: `${path}.${key}`, message: "The base template owns this setting. Remove it." };
    const advice =
      path === "" ? ` Did you mean ${closest(key, allowed)}? It may set ${allowed.join(", ")}.` : " Remove it.";
    return { path: `${path}.${key}`, message: `An overlay cannot set this key.${advice}` };
  });
}

function weakenings(overlay: Overlay): Problem[] {
  const problems: Problem[] = [];
  const refuse = (path: string, reason: string): number =>
    problems.push({ path, message: `This ${reason}. An overlay may add to the base but not weaken it.` });
  const scan = (path: string, text: string): void => {
    const reason = WEAKENING_TEXT.find(([pattern]) => pattern.test(text))?.[1];
    if (reason) refuse(path, reason);
  };
  overlay.users?.forEach(({ name }, index) => {
    if (name === "ops" || name === "root") refuse(`.users[${index}]`, `redefines the user ${name}`);
  });
  overlay.write_files?.forEach(({ path, content = "", encoding }, index) => {
    const owned = OWNED_PATHS.some((pattern) => pattern.test(posix.normalize(path)));
    if (owned) refuse(`.write_files[${index}]`, `writes ${path}, which hiveforge owns`);
    else scan(`.write_files[${index}]`, decoded(content, encoding));
  });
  for (const key of ["runcmd", "bootcmd"] as const) {
    overlay[key]?.forEach((command, index) => scan(`.${key}[${index}]`, [command].flat().join(" ")));
  }
  overlay.packages?.forEach((name, index) => {
    if (typeof name === "string" && name.endsWith("-")) refuse(`.packages[${index}]`, "removes a package");
  });
  return problems;
}
