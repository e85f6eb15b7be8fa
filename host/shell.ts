import { readFileSync, readdirSync } from "node:fs";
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
  "app-images": ["images", "retry"],
  release: ["files", "app-images", "release-program"],
  "release-program": [],
  ctfd: ["retry"],
  https: [],
  caddy: ["files", "systemd", "https", "retry", "acme"],
  "stock-caddy": ["files"],
  wildcard: ["files", "https", "retry", "acme"],
  domains: ["probes"],
  "domain-status": ["files"],
  probes: ["https", "retry"],
  suspension: ["files", "systemd", "probes", "app-images"],
  inspect: ["https", "ufw-rules", "listeners", "reboot"],
  bake: ["images"],
  seal: [],
  spare: ["files", "images", "apt"],
  exec: [],
  "backup-survey": [],
  "backup-copy": [],
  "backup-hold": [],
  "backup-snapshot": ["backup-hold"],
  "backup-swap": ["backup-copy", "backup-hold"],
  move: ["files", "apt", "release", "suspension"],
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

let program: string | undefined;

/** The routine that writes the Python modules of `host/release/` into a folder. */
function programText(): string {
  const folder = join(__dirname, "release");
  const write = (name: string): string =>
    `cat >"$1/${name}" <<'END_OF_MODULE'\n${readFileSync(join(folder, name), "utf8")}END_OF_MODULE\n`;
  const modules = (): string[] => readdirSync(folder).filter((name) => name.endsWith(".py"));
  return (program ??= `write_program() {\n${modules().sort().map(write).join("")}}\n`);
}

/** The runner, whose variables the others read as they load, then these libraries and all that they need. */
export function libraryText(libraries: readonly Library[]): string {
  const wanted = new Set<Library>(["runner", ...libraries]);
  for (const library of wanted) for (const needed of NEEDS[library]) wanted.add(needed);
  return [...wanted].map((name) => (name === "release-program" ? programText() : shellText(name))).join("");
}
