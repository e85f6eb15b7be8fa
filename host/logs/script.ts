import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PATHS } from "../paths";
import { quote } from "../quote";

/** What reader.py is to print. */
export interface Request {
  /** By Compose project and service, the name to show. */
  projects: Record<string, Record<string, string>>;
  /** The name to show for Caddy's lines, if they are wanted. */
  caddy?: string;
  /** In seconds since 1970. */
  since?: number;
  /** How many of each container's last lines, and of Caddy's. */
  tail?: number;
  follow: boolean;
}

/** For a root shell. It installs nothing, so it works on a server with a full disk too. It ends when its input closes. */
export function logsScript(request: Request): string {
  const program = readFileSync(join(__dirname, "reader.py"), "utf8");
  return `exec python3 -Ic ${quote(program)} ${quote(JSON.stringify({ ...request, accessLog: PATHS.accessLog }))}\n`;
}
