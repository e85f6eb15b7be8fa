import { existsSync, readFileSync } from "node:fs";
import { InputError } from "../../core/errors";
import type { Environment } from "../../core/home";
import { capture, run } from "../../core/process";
import type { Say } from "../types";
import { withSystemPath } from "./path";

const NEEDED = [
  "systemd-container",
  "mmdebstrap",
  "debian-archive-keyring",
  "iproute2",
  "nftables",
  "openssh-client",
  "openssl",
  "curl",
  "restic",
];

export function downloadsAllowed(env: Environment): boolean {
  return !env.HIVEFORGE_NO_DOWNLOADS;
}

/** Installs what the host lacks. Whatever would start a service on it is unpacked into the cache instead. */
export function installHostPackages(env: Environment, say: Say): Promise<void> {
  return installPackages(downloadsAllowed(env) ? [...NEEDED, "skopeo"] : NEEDED, env, say);
}

export async function installPackages(wanted: readonly string[], env: Environment, say: Say): Promise<void> {
  const { stdout } = await capture([
    "dpkg-query",
    "--show",
    "--showformat=${Package} ${db:Status-Status}\n",
    ...wanted,
  ]);
  const missing = wanted.filter((name) => !stdout.split("\n").includes(`${name} installed`));
  if (missing.length === 0) return;

  say(`Installing the Debian packages that the lab needs: ${missing.join(", ")}`);
  const options = { env: withSystemPath({ ...env, DEBIAN_FRONTEND: "noninteractive" }) };
  const apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"];
  // One broken source of a third party fails the update, and need not stop the install.
  const updateError = await run([...apt, "update"], options).then(
    () => "",
    (error: Error) => `\n${error.message}`,
  );
  await run([...apt, "install", "--no-install-recommends", "--no-remove", ...missing], options).catch((error: Error) =>
    Promise.reject(new Error(error.message + updateError)),
  );
}

export type Archives = Record<"debian" | "debian-security", string>;

/** The Debian mirrors that this machine's own apt uses. */
export async function debianArchives(env: Environment): Promise<Archives> {
  const chosen = env.HIVEFORGE_DEBIAN_MIRROR?.replace(/\/+$/, "");
  if (chosen) return { debian: chosen, "debian-security": `${chosen}-security` };

  // Without release information, this works before the first `apt-get update` too.
  const found = archivesAmong(await run(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]));
  if (found) return found;
  throw InputError.at(
    "HIVEFORGE_DEBIAN_MIRROR",
    "this machine's apt names no Debian mirror. Set this to the URL of one, such as https://HOST/debian.",
  );
}

/** Picks Debian's own out of apt's sources, given one to a line. */
export function archivesAmong(sources: string): Archives | undefined {
  const urls = sources.split("\n").map((source) => firstMirror(source.replace(/\/$/, "")));
  const security = urls.find((url) => /^https?:.*\/debian-security$/.test(url));
  // Vendors call their repositories "debian" too, but have no security archive beside them, and keep them deeper down.
  const debian =
    urls.find((url) => `${url}-security` === security) ??
    urls.find((url) => /^https?:\/\/[^/]+\/debian$/.test(url)) ??
    security?.replace(/-security$/, "");
  return debian ? { debian, "debian-security": security ?? `${debian}-security` } : undefined;
}

/** Debian's cloud images name a file that lists the mirrors. */
function firstMirror(source: string): string {
  const list = /^mirror\+file:(.+)/.exec(source)?.[1];
  if (!list || !existsSync(list)) return source;
  return /^https?:\S+/m.exec(readFileSync(list, "utf8"))?.[0].replace(/\/$/, "") ?? source;
}
