import { mapStrings } from "../../core/data";
import type { ServerSpec } from "../../spec/types";
import type { ServerPlan } from "../plan";
import { shellText } from "../shell";
import type { HostFile } from "../steps";
import { type CloudConfig, merge } from "./merge";
import { baseTemplate, roleTemplate } from "./templates";

export type BaselineInputs = Pick<ServerPlan, "spec" | "server" | "tenantKey">;

/** The base and the role's overlay with the inputs filled in: as cloud-config, and as the phases read it. */
export interface Baseline {
  config: CloudConfig;
  packages: string[];
  files: HostFile[];
  keys: string[];
  /** By the file's path, the names of the settings that give way to an owner's. None on a created server. */
  defaults: Record<string, string[]>;
}

export interface WrittenFile {
  path: string;
  permissions?: string;
  content: string;
}

/** Captures the mark, and the name of the sshd keyword, kernel setting or module. */
const MARKED_LINE = /^ *\{\{(created|default)\}\}(?:install )?([^ =]+).*\n/gm;

export function hostnameOf(slug: string, { label }: Pick<ServerSpec, "label">): string {
  return `${slug}-${label}`.slice(0, 63).replace(/-+$/, "");
}

export function baselineOf({ spec, server, tenantKey }: BaselineInputs): Baseline {
  const keys = [...new Set([...(tenantKey ? [tenantKey] : []), ...spec.authorizedKey].map(markedKey))];
  const inputs: Record<string, string> = {
    serverName: hostnameOf(spec.slug, server),
    sshPort: `${spec.sshPort}`,
  };
  const fill = (text: string): unknown =>
    text === "{{keys}}"
      ? keys
      : text.replace(/\{\{(script )?([\w/-]+)\}\}/g, (_, script: string | undefined, name: string) => {
          const value = script ? shellText(name) : inputs[name];
          if (value === undefined) throw new Error(`A cloud-init template names the unknown input ${name}.`);
          return value;
        });
  const template = merge(baseTemplate(), roleTemplate(server.role));
  const marked = template.write_files as WrittenFile[];
  const chosen = marked.map((entry) => withLinesFor(server, entry)).filter(({ content }) => content !== "");
  const config = mapStrings({ ...template, write_files: chosen }, fill) as CloudConfig;
  const files = (config.write_files as WrittenFile[]).map(({ path, permissions = "0644", content }) => ({
    path,
    mode: permissions,
    content,
  }));
  const defaults = Object.fromEntries(marked.map((entry) => [entry.path, server.ssh ? defaultsIn(entry) : []]));
  return { config, packages: config.packages as string[], files, keys, defaults };
}

/** Leaves out the marked lines that are not for this server, or whose setting its overlay names. */
function withLinesFor(server: ServerSpec, entry: WrittenFile): WrittenFile {
  // An overlay cannot change sshd, whose keywords are common words in other programs' files.
  const overlay = entry.path.startsWith("/etc/ssh/") ? {} : (server.cloudInit.overlay ?? {});
  const named = new Set(JSON.stringify(overlay).split(/\\[nt]|[^\w.]+/));
  const content = entry.content.replace(MARKED_LINE, (line, mark: string, name: string) =>
    (server.ssh ? mark === "created" : named.has(name)) ? "" : line.replace(`{{${mark}}}`, ""),
  );
  return { ...entry, content };
}

function defaultsIn({ content }: WrittenFile): string[] {
  return [...content.matchAll(MARKED_LINE)].filter(([, mark]) => mark === "default").map(([, , name = ""]) => name);
}

/** The mark tells our keys from those that an owner gave `ops`, so that only ours are ever taken away. */
function markedKey(key: string): string {
  return `${key
    .trim()
    .replace(/\s+/g, " ")
    .replace(/[^ -~]/g, "?")} (hiveforge)`;
}
