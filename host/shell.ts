import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The files of `host/shell/` that phases are made from, each with those whose routines it calls. */
const NEEDS = {
  runner: ["report"],
  report: [],
  retry: [],
  files: [],
  control: [],
  ready: ["images"],
  images: [],
  grub: [],
  acme: [],
  conflicts: ["files", "listeners"],
  survey: ["survey-ssh", "ufw-rules", "listeners"],
  "survey-ssh": ["ufw-rules", "sshd-settings"],
  "survey-settings": ["owner", "sshd-settings", "marker"],
  owner: ["files", "sshd-settings"],
  "sshd-settings": [],
  modes: [],
  listeners: [],
  apt: ["extra-packages", "grub", "reboot"],
  reboot: [],
  "extra-packages": [],
  systemd: ["files"],
  restarts: [],
  users: ["files"],
  "ufw-rules": [],
  ufw: ["ufw-rules"],
  sshd: ["files", "listeners", "ufw-rules", "sshd-restore", "sshd-settings", "owner"],
  "sshd-restore": [],
  sysctl: [],
  fail2ban: [],
  docker: ["files", "systemd"],
  "docker-ipv6": ["docker"],
  "docker-rules": ["docker"],
  guard: ["docker"],
  "former-role": [],
  marker: ["files"],
  wireguard: ["files"],
  registry: ["files"],
  compose: ["files", "images", "retry"],
  "compose-networks": ["compose"],
  ctfd: ["retry"],
  https: [],
  caddy: ["files", "systemd", "https", "retry", "acme"],
  "stock-caddy": ["files"],
  wildcard: ["files", "https", "retry", "acme"],
  probes: ["https", "retry"],
  inspect: ["https", "ufw-rules", "listeners", "reboot"],
  bake: ["images"],
  seal: [],
  "backup-survey": [],
  "backup-copy": [],
  "backup-hold": [],
  "backup-swap": ["backup-copy", "backup-hold"],
} as const;

export type Library = keyof typeof NEEDS;

const texts: Record<string, string> = {};

/** A shell file without its comments, so that editing one reruns nothing and user-data stays small. */
export function shellText(name: string): string {
  return (texts[name] ??= readFileSync(join(__dirname, "shell", `${name}.sh`), "utf8")
    .split(/\r?\n/)
    .filter((line) => !/^\s*(#(?!!| shellcheck disable).*)?$/.test(line))
    .map((line) => `${line}\n`)
    .join(""));
}

/** The runner, whose variables the others read as they load, then these libraries and all that they need. */
export function libraryText(libraries: readonly Library[]): string {
  const wanted = new Set<Library>(["runner", ...libraries]);
  for (const library of wanted) for (const needed of NEEDS[library]) wanted.add(needed);
  return [...wanted].map(shellText).join("");
}
