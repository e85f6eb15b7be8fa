import { chmodSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { folder } from "./helpers";

export const WEB = { image: "nginx", ports: ["8000:80"] };
export const ON_DEBIAN_12 = { servers: [{ image: "linode/debian12" }] };
export const SQLITE = Buffer.concat([Buffer.from("SQLite format 3\0"), Buffer.alloc(496)]);

/** A compose file whose service `web` has these keys too. */
export const withWeb = (keys: object = {}, services: object = {}, top: object = {}) => ({
  services: { web: { ...WEB, ...keys }, ...services },
  ...top,
});

/** Writes a compose file and the files beside it to a new folder, `ROOT/app`. A name that ends in `*` is executable. */
export function project(content: object | string, files: Record<string, string | Buffer> = {}) {
  const root = mkdtempSync(join(folder, "project-"));
  const home = join(root, "app");
  const all = { "compose.yaml": typeof content === "string" ? content : JSON.stringify(content), ...files };
  for (const [name, bytes] of Object.entries(all)) {
    const path = join(home, name.replace(/\*$/, ""));
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, bytes);
    if (name.endsWith("*")) chmodSync(path, 0o755);
  }
  return { root, home, compose: join(home, "compose.yaml") };
}
