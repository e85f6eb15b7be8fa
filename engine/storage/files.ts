import { readdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, sep } from "node:path";
import { ifPresent } from "../../core/files";
import type { Environment } from "../../core/home";
import type { Checkpoint } from "../../tenants/stack/state";
import { backendFolder } from "../settings";
import { StackDecoder } from "./decode";
import { rescueOf } from "./full-disk";

/**
 * Reads the stacks of a file backend from their files, which saves seconds over launching the engine. Each method
 * answers undefined for whatever it is not sure of, such as a compressed stack, and the engine is then asked.
 */
export class StackFiles {
  private readonly decoder: StackDecoder;

  constructor(private readonly env: Environment) {
    this.decoder = new StackDecoder(env);
  }

  /** As `pulumi stack ls --all`. */
  list(): { name: string; lastUpdate: string }[] | undefined {
    const folder = this.folder();
    if (folder === undefined) return undefined;
    const files = ifPresent(() => readdirSync(folder, { recursive: true, encoding: "utf8" })) ?? [];
    const stacks = files.filter((file) => /\.json(\.gz|\.zst)?$/.test(file)).sort();
    if (stacks.some((file) => !file.endsWith(".json") || file.split(sep).length !== 2)) return undefined;
    return stacks.flatMap((file) => {
      const stats = statSync(join(folder, file), { throwIfNoEntry: false });
      const name = ["organization", ...file.replace(/\.json$/, "").split(sep)].join("/");
      return stats ? [{ name, lastUpdate: `${stats.mtimeMs} ${stats.size}` }] : [];
    });
  }

  /** As `pulumi stack export`. */
  async read(project: string, stack: string, withSecrets: boolean): Promise<Checkpoint | undefined> {
    const folder = this.folder();
    if (folder === undefined) return undefined;
    const path = join(folder, project, `${stack}.json`);
    if ([".gz", ".zst"].some((suffix) => statSync(path + suffix, { throwIfNoEntry: false }))) return undefined;
    const text = await readFile(rescueOf(path) ?? path, "utf8").catch(() => undefined);
    return text === undefined ? undefined : this.decoder.decode(text, withSecrets);
  }

  private folder(): string | undefined {
    const backend = backendFolder(this.env);
    // A query can move the stacks to another folder.
    if (backend === undefined || this.env.PULUMI_BACKEND_URL?.includes("prefix=")) return undefined;
    return join(backend, ".pulumi", "stacks");
  }
}
